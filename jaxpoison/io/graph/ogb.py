"""The raw folder of an OGB node classification data set, in and out. Its pickles are not read."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import PARTS
from jaxpoison.io.graph.features import sparse_columns
from jaxpoison.io.graph.node_output import label_cells
from jaxpoison.io.tables import decoding, dialects, text
from jaxpoison.io.tables.files import find, suffix_of
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table

SPLIT = dict(zip(PARTS, ("train", "valid", "test"), strict=True))
READ = ("edge", "node-feat", "node-label", "num-node-list", "num-edge-list")


@dataclasses.dataclass(frozen=True)
class Source:
    """The tables of `raw/` by name, and the split's folder."""

    tables: Mapping[str, Table]
    split: Path
    size: int


def raw_folder(folder: Path) -> Path | None:
    """Users give either the data set's folder or the `raw` inside it."""
    found = (each for each in (folder / "raw", folder) if each.is_dir() and find(each, "edge"))
    return next(found, None)


def read_folder(raw: Path, seed: int, reading: Reading) -> Graph:
    stems = {path.name.split(".")[0].lower() for path in raw.iterdir()}
    stems = {stem for stem in stems if stem.startswith(("edge", "node", "num-"))}
    tables = {stem: _read(path) for stem in sorted(stems) if (path := find(raw, stem))}
    require("node-label" in tables, f"{raw} is in OGB's layout, but has no node-label.csv.gz")
    labels, edges = tables["node-label"], tables["edge"]
    for table, width in (labels, 1), (edges, 2):
        found = table.cells.num_columns
        require(found == width, f"{table.path} has {found} columns, not {width}")
    _count(tables, "edge", len(edges))
    size = _count(tables, "node", len(tables.get("node-feat", labels)))
    names = labels.text(0).to_numpy()
    require(
        len(names) >= size and not names[size:].any(),
        f"{labels.path} has {len(names):,} lines, but there are {size:,} nodes",
    )
    tables["node-label"] = labels.rows(np.arange(size))
    features = None
    if rows := tables.get("node-feat"):
        numbers, places, values = Numbers(rows), [], []
        for column in map(numbers.complete, range(rows.cells.num_columns)):
            places.append(np.flatnonzero(column).astype(np.int32))
            values.append(column[places[-1]])
        features = sparse_columns(places, values, size)
    split_folder, split = _split(raw.resolve().parent / "split", size)
    raw_graph = RawGraph(
        size=size,
        ends=(_node_numbers(edges, 0, size), _node_numbers(edges, 1, size)),
        features=features,
        labels=names[:size],
        split=split,
        injected=_node_numbers(marks, 0, size) if (marks := _injected(raw)) else (),
        ids=range(size),
        source=Source(tables, split_folder, size),
        reading=reading,
        ours=marks is not None,
        roles={"label": [labels.path.name], "split": [split_folder.name] * bool(split)},
        changes=unread("file", [t.path.name for stem, t in tables.items() if stem not in READ]),
        subject=raw,
    )
    with naming(raw):
        return Graph.of(raw_graph, seed)


def writers(graph: Graph) -> Writers:
    source: Source = graph.source
    suffix = suffix_of(source.tables["edge"].path)
    made = {
        f"raw/{table.path.name}": functools.partial(_write_grown, graph, stem)
        for stem, table in source.tables.items()
    }
    lists = {f"split/{source.split.name}/{stem}{suffix}": part for part, stem in SPLIT.items()}
    for name, part in (lists | {f"raw/injected{suffix}": "idx_injected"}).items():
        made[name] = functools.partial(_write_numbers, getattr(graph, part))
    return made


def _read(path: Path) -> Table:
    with naming(path):
        found, dialect = decoding.read_text(path), dialects.Dialect()
        width = max(len(dialect.split(next(filter(None, dialects.first_lines(found)), ""))), 1)
        layout = dialects.Layout(dialect, [], False, width)
        # A node's line says whose it is, so a blank one counts.
        keep_blank = width == 1 and path.name.lower().startswith("node")
        columns, lines = text.read_columns(found.content.encode(), layout, width, keep_blank)
    return Table(
        path, pa.table(columns, names=[*map(str, range(width))]), {}, dialect, False, lines
    )


def _injected(raw: Path) -> Table | None:
    return _read(path) if (path := find(raw, "injected")) else None


def _count(tables: Mapping[str, Table], kind: str, found: int) -> int:
    """The number of nodes or edges, once the file that states it agrees with the others."""
    if table := tables.get(f"num-{kind}-list"):
        require(len(table) == 1, f"{table.path} lists {len(table)} graphs; only one can be read")
        claimed = table.text(0)[0].as_py()
        require(
            claimed == str(found), f"{table.where(0)} says {claimed} {kind}s, but there are {found}"
        )
    return found


def _node_numbers(table: Table, column: int, size: int) -> np.ndarray:
    values = Numbers(table).complete(column)
    for row in np.flatnonzero((values < 0) | (values >= size) | (values % 1 != 0))[:1]:
        name = table.text(column)[int(row)].as_py()
        raise InputError(f"{table.where(row)} names node {name}, but they run from 0 to {size - 1}")
    return values.astype(np.int64)


def _split(folder: Path, size: int) -> tuple[Path, dict[str, np.ndarray]]:
    kinds = sorted(path for path in folder.glob("*") if path.is_dir())
    require(len(kinds) < 2, f"{folder} holds {len(kinds)} splits; keep one")
    if not kinds:
        return folder / "random", {}
    paths = {part: find(kinds[0], stem) for part, stem in SPLIT.items()}
    require(any(paths.values()), f"{kinds[0]} has no train.csv.gz; pickled splits are never read")
    return kinds[0], {k: _node_numbers(_read(p), 0, size) for k, p in paths.items() if p}


def _write_grown(graph: Graph, stem: str, path: Path) -> None:
    source: Source = graph.source
    table, edges = source.tables[stem], graph.edges_from(source.size)
    counts = {"node": graph.num_nodes - source.size, "edge": len(edges)}
    kind = "node" if "node" in stem else "edge"
    if stem.startswith("num-"):
        _write_numbers(np.array([int(table.text(0)[0].as_py()) + counts[kind]]), path)
        return
    if stem == "edge":
        new: Any = edges.T
    elif stem == "node-feat" and not graph.featureless:
        new = graph.features.to_scipy()[source.size :].toarray().T
    elif stem == "node-label":
        new = [[name or "nan" for name in label_cells(graph, source.size)]]
    else:
        # Such as a year. An attack gives none, so new rows repeat one from the training data.
        like = np.full(counts[kind], graph.idx_train[0] if kind == "node" else 0)
        new = [column.combine_chunks() for column in table.rows(like).cells.columns]
    table.extended(counts[kind], dict(enumerate(new))).write(path)


def _write_numbers(values: np.ndarray, path: Path) -> None:
    text.write_text(path, pa.table({"0": values}), dialects.Dialect(), None)
