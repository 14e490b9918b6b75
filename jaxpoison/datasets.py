"""Named data sets and users' own files."""

import os
import re
from pathlib import Path

from jaxpoison.errors import require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.synthetic import synthetic
from jaxpoison.io import npz, triples
from jaxpoison.io.catalogue import GRAPHS, KG_ARCHIVES, KG_FOLDERS
from jaxpoison.io.downloads import locate
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.synthetic import synthetic_kg

__all__ = ["KG_NAMES", "NAMES", "load", "synthetic", "synthetic_kg"]

NAMES = ("synthetic", *GRAPHS)
KG_NAMES = ("synthetic_kg", *KG_FOLDERS, *KG_ARCHIVES)


def load(data: str | os.PathLike[str], seed: int = 0) -> Graph | KnowledgeGraph:
    """A data set by name, the graph in an `.npz` file, or the knowledge graph in a folder.

    A named graph gets the NIPA paper's preparation: its largest component and a 10/10/80 split
    drawn with `seed`. A file keeps all its nodes, and whichever parts of a split it holds.
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    names = {_plain(name): name for name in NAMES + KG_NAMES}
    name = names.get(_plain(data)) if isinstance(data, str) else None
    path = Path(data).expanduser()
    # The user's own copy, perhaps edited, must not give way to a download of the same name.
    if name in KG_NAMES and any(path.glob("train*")):
        name = None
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
        return triples.read_openke([locate(f"{name}/{file}", source) for file, source in files])
    if path.is_dir():
        return triples.read_folder(path)
    known = ", ".join(names.values())
    require(path.is_file(), f"{data} is neither a file, a folder nor a data set ({known})")
    return npz.read(path, seed)


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
