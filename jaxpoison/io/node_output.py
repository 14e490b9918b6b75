"""A graph as the two tables that it came in, with its injected nodes and edges as new rows."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison.errors import require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.split import MASKS, PART_OF, PARTS, WORDS
from jaxpoison.io.dialects import Dialect
from jaxpoison.io.node_tables import Source
from jaxpoison.io.numbers import TRUTHS
from jaxpoison.io.tables import Table
from jaxpoison.memory import require_room
from jaxpoison.storage.atomic import Writers


def writers(graph: Graph) -> Writers:
    """Nothing is worked out until a writer is called."""
    source = graph.source if isinstance(graph.source, Source) else _blank_source(graph)
    nodes, edges = (_file_name(table) for table in (source.nodes, source.edges))
    return {
        edges: lambda path: _edges(graph, source).write(path),
        nodes: lambda path: _nodes(graph, source).write(path),
    }


def _file_name(table: Table) -> str:
    """Data frames have no file, and become Parquet."""
    return table.path.name + ".parquet" * (not table.dialect and not table.path.suffix)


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
    return Source(nodes, edges, tuple(range(3, 3 + len(names))), False)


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


def _nodes(graph: Graph, source: Source) -> Table:
    table, known = source.nodes, len(source.nodes)
    labels = ["" if name is None else str(name) for name in graph.label_names[known:]]
    columns = {
        table.roles["id"]: _ids(graph)[known:],
        table.roles["label"]: pa.array(labels, pa.string()),
    }
    if source.features:
        needs = {"save it as .npz instead": 24.0 * len(labels) * len(source.features)}
        require_room("a column for each feature", needs, on_device=False)
        rows = graph.features.to_scipy()[known:].toarray().astype(np.float64)
        columns |= {
            i: _spelled_like(table, i, each)
            for i, each in zip(source.features, rows.T, strict=True)
        }
    grown = table.extended(len(labels), columns).with_column("split", _split_words(graph, table))
    for part, mask in MASKS.items():
        if mask in table.roles:
            flags = _spelled_like(table, table.roles[mask], graph.mask(part).astype(np.int8))
            grown = grown.with_column(mask, pa.array(flags))
    grown = grown.with_column("injected", pa.array(graph.mask("idx_injected").astype(np.int8)))
    return dataclasses.replace(grown, has_header=True)


def _spelled_like(table: Table, column: int, values: np.ndarray) -> Any:
    """In a column of TRUE and FALSE, a 1 would stand out, and would confuse other readers."""
    cells = table.cells.column(column)
    if not len(cells) or str(cells[0]).lower() not in TRUTHS or not np.isin(values, (0, 1)).all():
        return values
    words = {str(word).lower(): word for word in pc.unique(cells).to_pylist()}
    spelled = [words.get(TRUTHS[int(value)]) for value in values]
    return values if None in spelled else spelled


def _split_words(graph: Graph, table: Table) -> pa.Array:
    """Each node's part, in the words that the table already has for it."""
    words = np.full(graph.num_nodes, "", object)
    if "split" in table.roles:
        words[: len(table)] = table.text("split").to_numpy()
    own = {PART_OF[word.lower()]: word for word in sorted(set(words))}
    for part in PARTS:
        words[getattr(graph, part)] = own.get(part, WORDS[part][0])
    return pa.array(words, pa.string())
