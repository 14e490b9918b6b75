"""A graph as the two tables that it came in, with its injected nodes and edges as new rows."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxpoison._utils.errors import require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.split import MASKS, PART_OF, PARTS, WORDS
from jaxpoison.io.graph.feature_lists import FeatureLists
from jaxpoison.io.graph.features import Block, cells_for, spelled_like
from jaxpoison.io.graph.node_tables import Source
from jaxpoison.io.tables.dialects import Dialect
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table


def writers(graph: Graph) -> Writers:
    """Nothing is worked out until a writer is called."""
    source = graph.source if isinstance(graph.source, Source) else _blank_source(graph)
    nodes, edges = (_file_name(table) for table in (source.nodes, source.edges))
    lists = {
        each.path.name: functools.partial(_write_lists, graph, source, each)
        for each in filter(None, [source.lists])
    }
    return {
        **lists,
        edges: lambda path: _edges(graph, source).write(path),
        nodes: lambda path: _nodes(graph, source).write(path),
    }


def _file_name(table: Table) -> str:
    """Data frames have no file, and become Parquet."""
    return table.path.name + ".parquet" * (not (table.dialect or table.writer or table.path.suffix))


def _blank_source(graph: Graph) -> Source:
    """Tables without rows, for a graph that came in another form or has been edited."""
    origin, width = graph.origin, graph.features.shape[1]
    names = origin.feature_names if origin else ()
    if len(names) != width:
        names = () if graph.featureless else tuple(f"x{i}" for i in range(width))

    def blank(name: str, roles: tuple[str, ...], *others: str) -> Table:
        headings = [*roles, *others]
        cells = pa.table([pa.array([], pa.string())] * len(headings), names=headings)
        return Table(Path(name), cells, {role: i for i, role in enumerate(roles)}, Dialect())

    nodes = blank("nodes.csv", ("id", "label", "split"), *names)
    edges = blank("edges.csv", ("source", "target"))
    return Source(nodes, edges, [Block(i, "number", [n]) for i, n in enumerate(names, 3)], False)


def _ids(graph: Graph) -> pa.Array:
    ids = [*map(str, graph.node_ids)]
    distinct = {each.strip() for each in ids} - {""}
    require(len(distinct) == len(ids), "as text, some of the node ids are blank or the same")
    return pa.array(ids)


def _edges(graph: Graph, source: Source) -> Table:
    table, ids, new = source.edges, _ids(graph), graph.edges_from(len(source.nodes))
    if source.lists_both_ways:
        new = np.stack([new, new[:, ::-1]], axis=1).reshape(-1, 2)
    values = {"source": ids.take(new[:, 0]), "target": ids.take(new[:, 1])}
    values["weight"] = np.ones(len(new), np.int8)
    columns = {table.roles[role]: each for role, each in values.items() if role in table.roles}
    # The nodes gain columns and so need a header. Both get one, so that no order need be stated.
    return dataclasses.replace(table.extended(len(new), columns), has_header=True)


def label_cells(graph: Graph, start: int) -> list[str]:
    """The labels of the nodes from `start` on, as cells to go below the others'."""
    names = graph.label_names[start:]
    if start and graph.origin:
        names = [*map(graph.origin.as_written, names)]
    return ["" if name is None else str(name) for name in names]


def _listed_width(graph: Graph, source: Source) -> int:
    """How many of the features, from the first on, are in a file of their own."""
    return graph.features.shape[1] - sum(len(block.names) for block in source.features)


def _write_lists(graph: Graph, source: Source, lists: FeatureLists, path: Path) -> None:
    known = len(source.nodes)
    rows = graph.features.to_scipy()[known:, : _listed_width(graph, source)]
    lists.write(graph.node_ids[known:], rows, path)


def _nodes(graph: Graph, source: Source) -> Table:
    table, known = source.nodes, len(source.nodes)
    labels = [cell or None for cell in label_cells(graph, known)]
    columns = {
        table.roles["id"]: _ids(graph)[known:],
        table.roles["label"]: pa.array(labels, pa.string()),
    }
    if source.features and labels:
        rows = graph.features.to_scipy()[:, _listed_width(graph, source) :].astype(np.float64)
        needs = {"save it as .npz instead": 24.0 * len(labels) * rows.shape[1]}
        require_room("a column for each feature", needs, on_device=False)
        columns.update(cells_for(table, source.features, rows[:known], rows[known:].toarray()))
    grown = table.extended(len(labels), columns).with_column("split", _split_words(graph, table))
    for part, mask in MASKS.items():
        if mask in table.roles:
            cells = table.cells.column(table.roles[mask]).combine_chunks()
            had, flags = Numbers(table).flags(table.roles[mask]), graph.mask(part)
            spelled = spelled_like(cells, had.astype(np.int8), flags.astype(np.int8))
            grown = grown.with_column(mask, pa.array(spelled))
    grown = grown.with_column("injected", pa.array(graph.mask("idx_injected").astype(np.int8)))
    return dataclasses.replace(grown, has_header=True)


def _split_words(graph: Graph, table: Table) -> pa.Array:
    """Each node's part, in the words that the table already has for it."""
    words = np.full(graph.num_nodes, "", object)
    if "split" in table.roles:
        words[: len(table)] = table.text("split").to_numpy()
    own = {PART_OF[word.lower()]: word for word in sorted(set(words))}
    for part in PARTS:
        words[getattr(graph, part)] = own.get(part, WORDS[part][0])
    return pa.array(words, pa.string())
