"""Named data sets and users' own files."""

import functools
import os
import re
from pathlib import Path

from jaxpoison.errors import InputError, require
from jaxpoison.graph.convert import as_graph
from jaxpoison.graph.data import Graph
from jaxpoison.graph.synthetic import synthetic
from jaxpoison.io import layouts, npz, openke, triples
from jaxpoison.io.catalogue import GRAPHS, KG_ARCHIVES, KG_FOLDERS
from jaxpoison.io.columns import Stated
from jaxpoison.io.downloads import locate
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.synthetic import synthetic_kg
from jaxpoison.storage.atomic import write_together

__all__ = ["KG_NAMES", "NAMES", "load", "save", "synthetic", "synthetic_kg"]

NAMES = ("synthetic", *GRAPHS)
KG_NAMES = ("synthetic_kg", *KG_FOLDERS, *KG_ARCHIVES)


def load(
    data: str | os.PathLike[str],
    seed: int = 0,
    *,
    columns: Stated = None,
    node_columns: Stated = None,
    edge_columns: Stated = None,
) -> Graph | KnowledgeGraph:
    """A data set by name, or the graph or knowledge graph in a file or a folder.

    A named graph gets the NIPA paper's preparation: its largest component and a 10/10/80 split
    drawn with `seed`. A file keeps all its nodes, and whichever parts of a split it holds.
    `columns`, for facts, and the other two, for a graph, state the columns' order, as in
    "head,tail,relation", or their headings, as in "id=paper,label=venue".
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    name, path = name_of(data), Path(data).expanduser()
    stated = columns, node_columns, edge_columns
    require(not (name and any(stated)), f"{name} is a named data set, whose columns are known")
    if name == "synthetic":
        return synthetic(seed)
    if name == "synthetic_kg":
        return synthetic_kg(seed)
    if name in GRAPHS:
        return npz.read(locate(f"{name}.npz", GRAPHS[name]), seed, largest_component=True)
    if name in KG_ARCHIVES:
        return triples.read_archive(locate(f"{name}.tar.gz", KG_ARCHIVES[name]))
    if name in KG_FOLDERS:
        files = KG_FOLDERS[name].items()
        return openke.read_files([locate(f"{name}/{f}", at) for f, at in files], announced=False)
    known = ", ".join(NAMES + KG_NAMES)
    require(path.exists(), f"{data} is neither a file, a folder nor a data set ({known})")
    return layouts.read(path, seed, *stated)


def save(
    path: str | os.PathLike[str], data: Graph | KnowledgeGraph, overwrite: bool = False
) -> list[Path]:
    """Write `data` into a folder in the form in which it came, or a graph to an `.npz` file.

    Data that came in no files gets CSV or TSV. Returns the files, which appear whole or not at all.
    """
    path = Path(path).expanduser()
    data = data if isinstance(data, KnowledgeGraph) else as_graph(data)
    if path.suffix.lower() != ".npz":
        writers = layouts.writers(data)
    elif isinstance(data, Graph):
        path, writers = path.parent, {path.name: functools.partial(npz.write, data)}
    else:
        raise InputError("a knowledge graph is saved to a folder, not to .npz")
    files = [path / name for name in writers]
    for file in files:
        require(overwrite or not file.exists(), f"{file} already exists; pass overwrite=True")
    path.mkdir(parents=True, exist_ok=True)
    write_together(path, writers)
    return files


def name_of(data: str | os.PathLike[str]) -> str | None:
    """The named data set that `data` stands for, if any."""
    names = {_plain(name): name for name in NAMES + KG_NAMES}
    name = names.get(_plain(data)) if isinstance(data, str) else None
    # The user's own copy, perhaps edited, must not give way to a download of the same name.
    if name and any(Path(data).expanduser().glob("train*" if name in KG_NAMES else "nodes.*")):
        return None
    return name


def for_facts(data: str) -> str:
    """Where facts are wanted, "synthetic" means the synthetic ones."""
    return "synthetic_kg" if data == "synthetic" else data


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
