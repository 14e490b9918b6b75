"""A graph from a table of nodes and a table of edges."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jaxpoison.changes import counted, listed
from jaxpoison.errors import InputError, naming, require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.draft import Draft
from jaxpoison.graph.split import MASKS, from_words
from jaxpoison.io.columns import Schema, Stated, plain
from jaxpoison.io.numbers import Numbers
from jaxpoison.io.tables import Table, find

NODES = Schema(
    "node_columns",
    {
        "id": ("id", "node_id", "node"),
        "label": ("label", "class", "labels", "y"),
        "split": ("split",),
        "injected": ("injected",),
        **{mask: (mask,) for mask in MASKS.values()},
    },
    required=("id", "label"),
)
EDGES = Schema(
    "edge_columns",
    {
        "source": ("source", "src", "from", "source_id", "node1"),
        "target": ("target", "dst", "to", "target_id", "destination", "node2"),
        "weight": ("weight",),
    },
    required=("source", "target"),
)
# What pandas and R call a row number.
UNNAMED = ("", "unnamed0")


@dataclasses.dataclass(frozen=True)
class Source:
    """The two tables as they came, and the columns that were read as features."""

    nodes: Table
    edges: Table
    features: tuple[int, ...]
    lists_both_ways: bool


def read_folder(folder: Path, seed: int, node_columns: Stated, edge_columns: Stated) -> Graph:
    tables = []
    for stem, schema in (
        ("nodes", NODES.stating(node_columns)),
        ("edges", EDGES.stating(edge_columns)),
    ):
        if not (path := find(folder, stem)):
            raise InputError(f"{folder} has no {stem}.csv, {stem}.tsv or {stem}.parquet")
        tables.append(Table.read(path, schema))
    return _graph(folder, tables[0], tables[1], seed)


def from_frames(
    nodes: Any, edges: Any, seed: int = 0, node_columns: Stated = None, edge_columns: Stated = None
) -> Graph:
    """Read two data frames with the columns of `nodes.csv` and `edges.csv`."""
    with naming("nodes"):
        node_table = Table.of(Path("nodes"), nodes, NODES.stating(node_columns))
    with naming("edges"):
        edge_table = Table.of(Path("edges"), edges, EDGES.stating(edge_columns))
    return _graph("graph", node_table, edge_table, seed)


def read_features(numbers: Numbers, columns: list[int], may_be_text: bool) -> tuple[Any, list[int]]:
    """The matrix of those `columns` that hold numbers, or None; and which they are."""
    used, rows, values = [], [], []
    for column in columns:
        if (read := numbers.read(column, may_be_text)) is not None:
            used.append(column)
            rows.append(np.flatnonzero(read).astype(np.int32))
            values.append(read[rows[-1]])
    starts, shape = np.cumsum([0, *map(len, rows)]), (len(numbers.table), len(used))
    if not starts[-1]:
        return None, []
    return sp.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape).tocsr(), used


def _graph(subject: object, nodes: Table, edges: Table, seed: int) -> Graph:
    require(len(nodes), f"{nodes.path} holds no node")
    require(len(edges), f"{edges.path} holds no edge")
    last_id, last_label = (nodes.text(role)[-1].as_py() for role in NODES.required)
    require(
        last_label or plain(last_id) not in ("total", "totals", "sum"),
        f"{nodes.where(len(nodes) - 1)} looks like a row of totals; remove it, or give it a label",
    )
    ids = nodes.filled("id").combine_chunks()
    firsts = pc.index_in(ids, ids).to_numpy()
    for row in np.flatnonzero(firsts != np.arange(len(ids)))[:1]:
        raise InputError(f"{nodes.where(row)} repeats the id {ids[row].as_py()!r}")
    ends = _ends(edges, ids, nodes.path.name)
    headings, numbers = nodes.cells.column_names, Numbers(nodes)
    others = sorted(set(range(len(headings))) - set(nodes.roles.values()))
    named = [i for i in others if plain(headings[i]) not in UNNAMED]
    features, used = read_features(numbers, named, may_be_text=True)
    unused = [headings[i] for i in sorted(set(others) - set(used))]
    split = (
        from_words(nodes.text("split").to_pylist(), nodes.where) if "split" in nodes.roles else {}
    )
    split |= {part: _marked(numbers, mask) for part, mask in MASKS.items() if mask in nodes.roles}
    labels = nodes.text("label").to_numpy()
    injected = _marked(numbers, "injected") if "injected" in nodes.roles else np.zeros(0, int)
    for row in np.setdiff1d(injected[labels[injected] != ""], split.get("idx_train", []))[:1]:
        raise InputError(
            f"{nodes.where(row)} is marked as injected, but is no training node; "
            "if that column is a feature, give it another name"
        )
    spare = edges.cells.num_columns - len(edges.roles)
    source = Source(
        _with_decimal(nodes, numbers.decimal_mark()),
        _compact(edges, ends, ids),
        tuple(used),
        _lists_both_ways(*ends),
    )
    draft = Draft(
        size=len(ids),
        ends=ends,
        weights=_weights(edges) if "weight" in edges.roles else None,
        features=features,
        labels=labels,
        split=split,
        injected=injected,
        ids=ids.to_pylist(),
        feature_names=[headings[i] for i in used],
        source=source,
        changes=[
            *nodes.changes,
            *edges.changes,
            *counted(len(unused), "node column", f"not used as features ({listed(unused)})"),
            *counted(spare, "edge column", "not used"),
        ],
        subject=subject,
    )
    with naming(subject):
        return Graph.of(draft, seed)


def _ends(edges: Table, ids: pa.Array, nodes_name: str) -> tuple[np.ndarray, np.ndarray]:
    names = pa.chunked_array(
        edges.filled("source").chunks + edges.filled("target").chunks, pa.string()
    )
    found = pc.index_in(names, ids)
    if found.null_count:
        # Programs differ in whether an accent is a character of its own.
        found = pc.coalesce(
            found, pc.index_in(*(pc.utf8_normalize(it, "NFD") for it in (names, ids)))
        )
    numbers = found.fill_null(-1).to_numpy().reshape(2, -1)
    for row in np.flatnonzero((numbers < 0).any(axis=0))[:1]:
        name = names[row + len(edges) * int(numbers[0, row] >= 0)].as_py()
        hint = "; if that line is a header, make it source,target" * (
            not row and not edges.has_header
        )
        raise InputError(
            f"{edges.where(row)} names the node {name!r}, which {nodes_name} lacks{hint}"
        )
    return numbers[0], numbers[1]


def _weights(edges: Table) -> np.ndarray:
    """0, 1, or 2 for any other. No model reads them, so none need be a well-formed number."""
    zero, one = (
        pc.match_substring_regex(edges.text("weight"), pattern).to_numpy()
        for pattern in (r"^[+-]?0([.,]0*)?$", r"^(1([.,]0*)?)?$")
    )
    return 2 - 2 * zero.astype(np.int8) - one


def _marked(numbers: Numbers, role: str) -> np.ndarray:
    values: Any = numbers.read(numbers.table.roles[role])
    return np.flatnonzero(values)


def _lists_both_ways(starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether, at a few nodes, most edges have their reverse listed too."""
    some = np.unique(starts[:: max(len(starts) // 64, 1)])
    out, back = np.isin(starts, some), np.isin(ends, some)
    there = set(zip(starts[out].tolist(), ends[out].tolist(), strict=True))
    returning = set(zip(ends[back].tolist(), starts[back].tolist(), strict=True))
    return 2 * len(there & returning) > len(there)


def _with_decimal(table: Table, mark: str) -> Table:
    dialect = table.dialect and dataclasses.replace(table.dialect, decimal=mark)
    return dataclasses.replace(table, dialect=dialect)


def _compact(edges: Table, ends: tuple[np.ndarray, ...], ids: pa.Array) -> Table:
    """The same table, with each id's text held once."""
    for role, numbers in zip(EDGES.required, ends, strict=True) if edges.dialect else ():
        edges = edges.with_column(role, pa.DictionaryArray.from_arrays(numbers, ids))
    return edges
