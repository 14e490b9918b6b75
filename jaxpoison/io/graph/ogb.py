"""The raw folder of an OGB node classification data set, in and out. Its pickles are not read."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data.edits import Edits
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import PARTS
from jaxpoison.io.graph.features import side_by_side
from jaxpoison.io.tables import decoding, text
from jaxpoison.io.tables.files import find
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table

SPLIT = dict(zip(PARTS, ("train", "valid", "test"), strict=True))
READ = ("edge", "node-feat", "node-label", "num-node-list", "num-edge-list")


@dataclasses.dataclass(frozen=True)
class Source:
    """The tables of `raw/` by name, the split's folder, and every file that was read."""

    tables: Mapping[str, Table]
    split: Path
    paths: Sequence[Path]
    format = "ogb"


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
    rows = tables.get("node-feat")
    columns = map(Numbers(rows).complete, range(rows.cells.num_columns)) if rows else ()
    features = side_by_side([sp.csc_array(column[:, None]) for column in columns])
    split_folder, split = _split(raw.resolve().parent / "split", size)
    marks = _read(path) if (path := find(raw, "injected")) else None
    paths = [*(table.path for table in tables.values()), *split_folder.glob("*")]
    raw_graph = RawGraph(
        size=size,
        ends=(_node_numbers(edges, 0, size), _node_numbers(edges, 1, size)),
        features=features,
        labels=names[:size],
        split=split,
        injected=_node_numbers(marks, 0, size) if marks else (),
        ids=range(size),
        source=Source(tables, split_folder, paths),
        reading=reading,
        ours=marks is not None,
        roles={"label": [labels.path.name], "split": [split_folder.name] * bool(split)},
        changes=unread("file", [t.path.name for stem, t in tables.items() if stem not in READ]),
        subject=raw,
    )
    with naming(raw):
        return Graph.of(raw_graph, seed)


def writers(graph: Graph) -> Writers:
    """A writer for each file, by its name. Nothing is computed until a writer is called."""
    source: Source = graph.source
    suffix, edits = source.tables["edge"].suffix, functools.cache(lambda: _edits(graph))
    made: dict[str, Any] = {
        f"raw/{table.path.name}": lambda path, stem=stem: _edited(stem, *edits()).write(path)
        for stem, table in source.tables.items()
    }
    lists = {f"split/{source.split.name}/{stem}{suffix}": part for part, stem in SPLIT.items()}
    for name, part in (lists | {f"raw/injected{suffix}": "idx_injected"}).items():
        made[name] = _column(getattr(graph, part)).write
    return made


def _read(path: Path) -> Table:
    with naming(path):
        found, dialect = decoding.read_text(path), text.Dialect()
        width = max(len(dialect.split(next(filter(None, text.first_lines(found)), ""))), 1)
        layout = text.Layout(dialect, [], False, width)
        # A line's place says which node or edge it describes, so a blank one counts.
        keep_blank = width == 1 and path.name.lower().startswith(("node", "edge"))
        columns, lines = text.read_columns(found.content.encode(), layout, width, keep_blank)
    cells = pa.table(columns, names=[*map(str, range(width))])
    return Table(path, cells, {}, dialect, False, lines)


def _count(tables: Mapping[str, Table], kind: str, found: int) -> int:
    """The number of nodes or edges, once the file that states it agrees with the others."""
    if table := tables.get(f"num-{kind}-list"):
        require(len(table) == 1, f"{table.path} lists {len(table)} graphs; only one can be read")
        said = table.text(0)[0].as_py()
        require(said == str(found), f"{table.where(0)} says {said} {kind}s, but there are {found}")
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


def _edits(graph: Graph) -> tuple[Edits, np.ndarray, np.ndarray]:
    """The edits, the rows of `edge.csv` to delete, and those to append."""
    tables = graph.source.tables
    edits = Edits(graph, size := len(tables["node-label"]))
    return edits, *edits.edge_rows(*(_node_numbers(tables["edge"], i, size) for i in (0, 1)))


def _edited(stem: str, edits: Edits, deleted: np.ndarray, added: np.ndarray) -> Table:
    """One table of `raw/`. Each has a row for every node, or for every row of `edge.csv`."""
    graph, tables, is_node = edits.graph, edits.graph.source.tables, "node" in stem
    table, known = tables[stem], len(tables["node-label"])
    if stem.startswith("num-"):
        edges = len(tables["edge"]) - len(deleted) + len(added)
        return _column([graph.num_nodes if is_node else edges])
    count = graph.num_nodes - known if is_node else len(added)
    # Blank lines at the end of the file would put the new rows out of line.
    size = known if is_node else len(tables["edge"])
    table = table.without(size + np.flatnonzero(table.text(0)[size:].to_numpy() == ""))
    if stem == "node-label":
        labels = ["nan" if name is None else str(name) for name in edits.labels]
        return table.extended(count, {}).with_cells(0, edits.relabelled, labels)
    if stem == "edge":
        new: Any = added.T
    elif stem == "node-feat" and not graph.featureless:
        new = graph.features.to_scipy()[known:].toarray().T
    else:
        # An attribute such as a year. New rows copy a training node's, or the first edge's.
        like = np.full(count, edits.clean.idx_train[0] if is_node else 0)
        new = [column.combine_chunks() for column in table.rows(like).cells.columns]
    return (table if is_node else table.without(deleted)).extended(count, dict(enumerate(new)))


def _column(values: Any) -> Table:
    return Table(Path(), pa.table({"0": values}), {}, text.Dialect(), has_header=False)
