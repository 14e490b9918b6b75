"""A graph from a table of nodes and a table of edges."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.logging import counted, listed, option, unread
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import PARTS
from jaxpoison.io.graph import node_roles
from jaxpoison.io.graph.feature_lists import FeatureLists
from jaxpoison.io.graph.features import Block, Features, side_by_side
from jaxpoison.io.graph.node_roles import EDGES, NODES
from jaxpoison.io.tables import files
from jaxpoison.io.tables.columns import UNNAMED, Schema, Stated, plain
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table, canonical, places, require_headings


@dataclasses.dataclass(frozen=True)
class Source:
    """The files as they came, and the columns that were read as features, after any `lists`."""

    nodes: Table
    edges: Table
    features: Sequence[Block]
    ends: np.ndarray  # [2, rows of `edges`] node numbers
    lists: FeatureLists | None = None
    paths: Sequence[Path] = ()
    format = "graph-tables"


def read_files(
    paths: Sequence[Path], seed: int, node_columns: Stated, edge_columns: Stated, reading: Reading
) -> Graph:
    """From the tables of nodes and of edges, and from any features or split beside them."""
    nodes, edges = map(Table.read, paths, _schemas(node_columns, edge_columns, reading))
    return _graph(paths[0].parent, nodes, edges, seed, reading)


def from_frames(
    nodes: Any,
    edges: Any,
    seed: int = 0,
    node_columns: Stated = None,
    edge_columns: Stated = None,
    **options: Any,
) -> Graph:
    """Read two data frames of pandas, Polars or Arrow.

    Args:
        nodes: with the columns of `nodes.csv`: an id, a label, and any split and features.
        edges: with those of `edges.csv`: a source, a target, and any weight.
        seed: draws the missing parts of the split.
        node_columns: the order or the headings of the nodes' columns, as in `datasets.load`.
        edge_columns: the same for the edges.
        options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as in
            `datasets.load`.

    Returns:
        The checked graph.
    """
    reading = Reading(**options)
    schemas = _schemas(node_columns, edge_columns, reading)
    with naming("nodes"):
        node_table = Table.of(Path("nodes"), nodes, schemas[0])
    with naming("edges"):
        edge_table = Table.of(Path("edges"), edges, schemas[1])
    return _graph(None, node_table, edge_table, seed, reading)


def _schemas(nodes: Stated, edges: Stated, reading: Reading) -> tuple[Schema, Schema]:
    ignored = reading.ignore_columns
    return NODES.stating(nodes, ignored, reading.keep_columns), EDGES.stating(edges, ignored)


def _graph(folder: Path | None, nodes: Table, edges: Table, seed: int, reading: Reading) -> Graph:
    require(len(nodes), f"{nodes.path} holds no node")
    require(len(edges), f"{edges.path} holds no edge")
    nodes, edges = node_roles.with_headers(nodes, edges)
    nodes = node_roles.with_split(node_roles.with_id(nodes, edges))
    ids = _ids(nodes)
    edges, ends = _ends(edges, ids, nodes.path.name)
    split, split_names, paths = node_roles.split_of(nodes, ids, folder)
    path = folder and files.find(folder, "features", "node_features")
    if path and files.suffix_of(path) in files.TABLES:
        # Beside other features, a table that does not fit is about something else.
        with contextlib.suppress(*[InputError] * bool(nodes.spare())):
            nodes, paths = node_roles.with_feature_table(nodes, ids, path), [*paths, path]
    numbers, labels = Numbers(nodes), nodes.text("label").to_numpy()
    injected = _injected(numbers, labels, split)
    path = folder and files.feature_file(edges.path)
    lists = FeatureLists.read(path, ids) if path else None
    holds_targets = bool(lists) and files.stem_of(nodes.path).endswith("target")
    found = _features(numbers, ~injected, reading, only_kept=holds_targets)
    headings = nodes.cells.column_names
    numbered = [*map(str, range(lists.rows.shape[1]))] if lists else []
    features = side_by_side([lists.rows, *found.matrices] if lists else found.matrices)
    blocks = found.blocks if features is not None else []
    # An entry of a vector goes by its own name, and a category by its column's.
    columns = numbered + [
        name if kind == "vector" else headings[i] for i, kind, names in blocks for name in names
    ]
    require_headings([nodes, edges], reading.ignore_columns + reading.keep_columns, columns)
    used = {*nodes.roles.values(), *(block.column for block in blocks)}
    paths = [nodes.path, edges.path, *paths, *([lists.path] if lists else [])] if folder else []
    if nodes.dialect:
        dialect = dataclasses.replace(nodes.dialect, decimal=numbers.decimal_mark())
        nodes = dataclasses.replace(nodes, dialect=dialect)
    kept = {*reading.keep_columns, *map(nodes.name, nodes.columns_named(reading.keep_columns))}
    raw_graph = RawGraph(
        size=len(ids),
        ends=ends,
        weights=_weights(edges) if "weight" in edges.roles else None,
        features=features,
        labels=labels,
        split=split,
        injected=injected,
        ids=ids.to_pylist(),
        feature_names=[f"x{i}" for i in numbered] + [n for block in blocks for n in block.names],
        source=Source(nodes, edges, blocks, ends, lists, paths),
        reading=dataclasses.replace(reading, keep_columns=tuple(sorted(kept))),
        ours="injected" in nodes.roles,
        columns=columns,
        categories=found.categories,
        others=reading.ignore_columns,
        roles={
            **{r: [nodes.name(r)] for r in (*NODES.required, "injected") if r in nodes.roles},
            "split": split_names,
            "features": [lists.path.name] if lists else [],
        },
        other_label=_other_label(nodes),
        changes=[
            *nodes.changes,
            *edges.changes,
            *_feature_notes(found, headings),
            *unread("node column", [h for i, h in enumerate(headings) if i not in used]),
            *unread("edge column", edges.unused()),
            *(files.left_unread(folder, paths) if folder else ()),
        ],
        subject=folder or "graph",
    )
    with naming(raw_graph.subject):
        return Graph.of(raw_graph, seed)


def _ids(nodes: Table) -> pa.Array:
    last_id, last_label = (nodes.text(role)[-1].as_py() for role in NODES.required)
    require(
        last_label or plain(last_id) not in ("total", "totals", "sum"),
        f"{nodes.where(len(nodes) - 1)} looks like a row of totals; remove it, or give it a label",
    )
    ids = nodes.filled("id").combine_chunks()
    for row in np.flatnonzero(places(ids, ids) != np.arange(len(ids)))[:1]:
        raise InputError(f"{nodes.where(row)} repeats the id {ids[row].as_py()!r}")
    return ids


def _ends(edges: Table, ids: pa.Array, nodes_name: str) -> tuple[Table, np.ndarray]:
    """The table, with each id's text held once if it can be, and the node numbers of the ends."""
    chunks = [chunk for role in EDGES.required for chunk in edges.filled(role).chunks]
    names = pa.chunked_array(chunks, pa.string())
    found = pc.index_in(names, ids)
    if is_respelled := found.null_count:
        found = pc.index_in(canonical(names), canonical(ids))
    numbers = found.fill_null(-1).to_numpy().reshape(2, -1)
    for row in np.flatnonzero((numbers < 0).any(axis=0))[:1]:
        name = names[row + len(edges) * int(numbers[0, row] >= 0)].as_py()
        raise InputError(f"{edges.where(row)} names the node {name!r}, which {nodes_name} lacks")
    if edges.dialect and not is_respelled:
        for role, column in zip(EDGES.required, numbers, strict=True):
            edges = edges.with_column(role, pa.DictionaryArray.from_arrays(column, ids))
    return edges, numbers


def _injected(numbers: Numbers, labels: np.ndarray, split: dict[str, np.ndarray]) -> np.ndarray:
    nodes = numbers.table
    if "injected" not in nodes.roles:
        return np.zeros(len(nodes), bool)
    flags = numbers.flags(nodes.roles["injected"])
    rows = np.setdiff1d(np.flatnonzero(flags & (labels != "")), split.get("idx_train", []))
    if split.keys() >= {*PARTS}:
        # A defence may have taken injected nodes out of the split.
        rows = np.intersect1d(rows, np.r_[split["idx_val"], split["idx_test"]])
    for row in rows[:1]:
        raise InputError(
            f"{nodes.where(row)} is marked as injected, but is no training node; "
            f"if that column is a feature, give {option('keep_columns', nodes.name('injected'))}"
        )
    return flags


def _features(numbers: Numbers, real: np.ndarray, reading: Reading, only_kept: bool) -> Features:
    """`only_kept` is for MUSAE's target.csv, whose columns are other things to predict."""
    nodes, found = numbers.table, Features(numbers, real)
    kept = set(nodes.columns_named(reading.keep_columns)) - set(nodes.roles.values())
    spare = set(nodes.spare()) - set(node_roles.other_labels(nodes, real, reading))
    for column in sorted(kept if only_kept else kept | spare):
        heading = nodes.name(column)
        if column in kept or not UNNAMED.fullmatch(plain(heading)):
            try:
                found.read(column, column in kept)
            except InputError as error:
                leave = nodes.ignoring(heading)
                raise InputError(f"{error}. Or leave the column out with {leave}") from error
    return found


def _feature_notes(found: Features, headings: Sequence[str]) -> list[str]:
    notes = counted(found.blanks, "blank feature cell", "filled in")
    for kind, fate in ("category", "one-hot categories"), ("date", "days since 1970"):
        names = [headings[block.column] for block in found.blocks if block.kind == kind]
        notes += [f"{listed(names)} read as {fate}"] * bool(names)
    return notes


def _other_label(nodes: Table) -> str:
    if nodes.schema.order or not nodes.spare():
        return ""
    return f"If another column holds the classes, give {nodes.schema.advice(label='HEADING')}. "


def _weights(edges: Table) -> np.ndarray:
    """0, 1, or 2 for any other. No model reads them, so none need be a well-formed number."""
    zero, one = (
        pc.match_substring_regex(edges.text("weight"), pattern).to_numpy()
        for pattern in (r"^[+-]?0([.,]0*)?$", r"^(1([.,]0*)?)?$")
    )
    return 2 - 2 * zero.astype(np.int8) - one
