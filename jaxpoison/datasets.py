"""Named data sets and users' own files."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.files import write_together
from jaxpoison.graph.data.convert import as_graph
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.synthetic import synthetic, synthetic_family
from jaxpoison.io import formats
from jaxpoison.io.catalogue import GRAPHS, KG_ARCHIVES, KG_FOLDERS, locate
from jaxpoison.io.graph import npz
from jaxpoison.io.kg import openke, triples
from jaxpoison.io.runs import REPORT, UNFINISHED, files_in
from jaxpoison.io.tables.columns import Stated
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.data.synthetic import synthetic_kg

__all__ = ["KG_NAMES", "NAMES", "load", "save", "synthetic", "synthetic_family", "synthetic_kg"]

NAMES = ("synthetic", *GRAPHS)
KG_NAMES = ("synthetic_kg", *KG_FOLDERS, *KG_ARCHIVES)
# One value, several, or text with commas.
Listed = str | int | Iterable[str | int] | None


def load(
    data: str | os.PathLike[str],
    seed: int = 0,
    *,
    columns: Stated = None,
    node_columns: Stated = None,
    edge_columns: Stated = None,
    ignore_columns: Listed = None,
    keep_columns: Listed = None,
    unlabelled: Listed = None,
    bins: int | None = None,
    many_classes: bool = False,
) -> Graph | KnowledgeGraph:
    """A data set by name, or the graph or knowledge graph in a file or a folder.

    A named graph gets the NIPA paper's preparation: its largest component and a 10/10/80 split.
    A file keeps all its nodes, and whichever parts of a split it holds. One line in the log says
    how it was read. Where it could be read in two ways, an `InputError` names the option to give.

    Args:
        data: a path, or the name of a data set. A file or folder of that name comes first.
        seed: draws the missing parts of the split.
        columns: for facts, the columns' order, as in "head,tail,relation", or their headings, as
            in "head=drug,truth=confirmed".
        node_columns: the same for a graph's table of nodes, as in "id=paper,label=venue".
        edge_columns: the same for its table of edges, as in "source,target,weight".
        ignore_columns: columns to leave unread, by heading or, in a matrix, by number.
        keep_columns: columns that are features, whatever they look like.
        unlabelled: the marks for no label, or "blank" if every other label is a class.
        bins: cut labels that are quantities into this many classes of equal size.
        many_classes: there really are nearly as many classes as nodes.

    Returns:
        A `Graph` or a `KnowledgeGraph`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("train.tsv").write_text("ann\\tknows\\tbo\\nbo\\tknows\\tcy\\n")
        >>> _ = Path("valid.tsv").write_text("ann\\tknows\\tcy\\n")
        >>> jaxpoison.datasets.load(".").entities
        ('ann', 'bo', 'cy')
        >>> jaxpoison.datasets.load("synthetic").num_nodes
        1000
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    name, path = name_of(data), Path(data).expanduser()
    stated = columns, node_columns, edge_columns
    options: Any = unlabelled, bins, many_classes, ignore_columns, keep_columns
    reading = Reading(*options)
    require(
        not name or (not any(stated) and reading == Reading()),
        f"{name} is a named data set, whose columns are known",
    )
    if name == "synthetic":
        return synthetic(seed)
    if name == "synthetic_kg":
        return synthetic_kg(seed)
    if name in GRAPHS:
        return npz.read(locate(f"{name}.npz", GRAPHS[name]), seed, largest_component=True)
    if name in KG_ARCHIVES:
        return triples.read_archive(locate(f"{name}.tar.gz", KG_ARCHIVES[name]))
    if name in KG_FOLDERS:
        files = [locate(f"{name}/{stem}2id.txt", at) for stem, at in KG_FOLDERS[name].items()]
        return openke.read_files(files, announced=False)
    known = ", ".join(NAMES + KG_NAMES)
    require(path.exists(), f"{data} is neither a file, a folder nor a data set ({known})")
    try:
        return formats.read(path, seed, *stated, reading)
    except InputError as error:
        if not isinstance(data, str) or _plain(data) not in map(_plain, NAMES + KG_NAMES):
            raise
        raise InputError(f"{error}. For the public {data}, run from another folder") from error


def save(
    path: str | os.PathLike[str], data: Graph | KnowledgeGraph, overwrite: bool = False
) -> list[Path]:
    """Write data into a folder in the form in which it came, or a graph to an `.npz` file.

    The data is compared with what was read, and only the rows that differ are changed: for added
    nodes, added and removed edges, changed labels and a changed split; or for added and deleted
    training facts. Data that came in no files, or differs in another way, gets plain CSV or TSV.

    Args:
        path: a folder, which is made if need be; or, for a graph, a file that ends in `.npz`.
        data: a `Graph` or a `KnowledgeGraph`, edited or not.
        overwrite: replace files that are already there, instead of raising an `InputError`.

    Returns:
        The paths of the files. Each is written in full before any takes its name.

    Example:
        >>> files = jaxpoison.datasets.save("pruned", graph.replace(edges=graph.edges[10:]))
        >>> [file.name for file in files]
        ['edges.csv', 'nodes.csv']
        >>> graph.num_edges - jaxpoison.datasets.load("pruned").num_edges
        10
    """
    path = Path(path).expanduser()
    data = data if isinstance(data, KnowledgeGraph) else as_graph(data)
    if path.suffix.lower() != ".npz":
        writers = formats.writers(data)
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
    return None if name and _is_taken(Path(data)) else name


def for_facts(data: str) -> str:
    """Where facts are wanted, "synthetic" means the synthetic ones."""
    return "synthetic_kg" if name_of(data) == "synthetic" else data


def _is_taken(path: Path) -> bool:
    """A folder that holds nothing, or only a run's own files, is no data."""
    if not path.is_dir():
        return path.exists()
    names = {each.name for each in path.iterdir() if not each.name.startswith((".", UNFINISHED))}
    # Poisoned facts in a run's folder are data, and so is whatever else was put there.
    written = {REPORT, *(each.name for each in files_in(path))}
    return bool(names - written) or any(n.startswith(("train", "nodes")) for n in names)


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
