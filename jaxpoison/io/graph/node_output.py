"""Writing a graph back into the two tables that it came in, changing only what was edited."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxpoison._utils.errors import require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data.edits import Edits
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.split import MASKS
from jaxpoison.io.graph.features import Block, cells_for, spelled_like
from jaxpoison.io.graph.node_tables import Source
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table


def writers(graph: Graph) -> Writers:
    """A writer for each file, by its name. Nothing is computed until a writer is called."""
    source = graph.source if isinstance(graph.source, Source) else _blank_source(graph)
    nodes, edges = (_file_name(table) for table in (source.nodes, source.edges))
    made: dict[str, Any] = {}
    if source.lists:
        known = len(source.nodes)
        made[source.lists.path.name] = functools.partial(source.lists.write, graph, known)
    made[edges] = lambda path: _edges(graph, source).write(path)
    made[nodes] = lambda path: _nodes(graph, source).write(path)
    return made


def _file_name(table: Table) -> str:
    """Data frames have no file, and become Parquet."""
    return table.path.name + ".parquet" * (table.suffix == ".parquet" and not table.path.suffix)


def _blank_source(graph: Graph) -> Source:
    """Tables without rows, for a graph that has no tables of its own to go back into."""
    names = graph.origin.feature_names if graph.origin else ()
    if len(names) != (width := graph.features.shape[1]):
        names = () if graph.featureless else tuple(f"x{i}" for i in range(width))
    nodes = Table.blank(Path("nodes.csv"), ("id", "label", "split"), *names)
    edges = Table.blank(Path("edges.csv"), ("source", "target"))
    blocks = [Block(i, "number", [name]) for i, name in enumerate(names, 3)]
    return Source(nodes, edges, blocks, np.zeros((2, 0), int))


def _ids(graph: Graph) -> pa.Array:
    ids = [*map(str, graph.node_ids)]
    distinct = {each.strip() for each in ids} - {""}
    require(len(distinct) == len(ids), "as text, some of the node ids are blank or the same")
    return pa.array(ids)


def _edges(graph: Graph, source: Source) -> Table:
    table, ids = source.edges, _ids(graph)
    deleted, new = Edits(graph, len(source.nodes)).edge_rows(*source.ends)
    values = {"source": ids.take(new[:, 0]), "target": ids.take(new[:, 1])}
    values["weight"] = np.ones(len(new), np.int8)
    columns = {table.roles[role]: each for role, each in values.items() if role in table.roles}
    # The nodes gain columns and so need a header. Both get one, so that no order need be stated.
    return dataclasses.replace(table.without(deleted).extended(len(new), columns), has_header=True)


def _nodes(graph: Graph, source: Source) -> Table:
    table, known = source.nodes, len(source.nodes)
    edits, count = Edits(graph, known), graph.num_nodes - known
    columns = {table.roles["id"]: _ids(graph)[known:]}
    if source.features and count:
        listed = source.lists.rows.shape[1] if source.lists else 0
        rows = graph.features.to_scipy()[:, listed:].astype(np.float64)
        needs = {"save it as .npz instead": 24.0 * count * rows.shape[1]}
        require_room("a column for each feature", needs, on_device=False)
        columns.update(cells_for(table, source.features, rows[:known], rows[known:].toarray()))
    labels = pa.array([None if name is None else str(name) for name in edits.labels], pa.string())
    words = edits.split_words(table.text("split").to_numpy() if "split" in table.roles else [])
    grown = table.extended(count, columns).with_column("split", pa.array(words, pa.string()))
    grown = grown.with_cells(table.roles["label"], edits.relabelled, labels)
    for part, mask in MASKS.items():
        if mask in table.roles:
            cells = table.cells.column(table.roles[mask]).combine_chunks()
            had = Numbers(table).flags(table.roles[mask])
            flags = np.isin(np.arange(len(grown)), grown.parts()[part])
            spelled = spelled_like(cells, had.astype(np.int8), flags.astype(np.int8))
            grown = grown.with_column(mask, pa.array(spelled))
    grown = grown.with_column("injected", pa.array(graph.mask("idx_injected").astype(np.int8)))
    return dataclasses.replace(grown, has_header=True)
