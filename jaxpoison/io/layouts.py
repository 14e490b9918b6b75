"""Which reader a path needs, and which writer gives data back in the form in which it came."""

from pathlib import Path

from jaxpoison.errors import require
from jaxpoison.graph.data import Graph
from jaxpoison.io import fact_output, node_output, node_tables, npz, ogb, openke, tables, triples
from jaxpoison.io.columns import Stated
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.storage.atomic import Writers

NOT_TABLES = (".zip", ".tar", ".tgz", ".tar.gz", ".xlsx", ".xls", ".pt", ".pkl", ".pickle", ".json")


def read(
    path: Path, seed: int, columns: Stated, node_columns: Stated, edge_columns: Stated
) -> Graph | KnowledgeGraph:
    folder = path if path.is_dir() else path.parent
    parts = triples.part_files(path) if path.is_dir() else {"train": path}
    if _is_graph_folder(path, has_facts="train" in parts):
        require(not columns, "columns is for facts; a graph takes node_columns and edge_columns")
        return node_tables.read_folder(folder, seed, node_columns, edge_columns)
    require(
        not (node_columns or edge_columns),
        f"node_columns and edge_columns are for nodes.csv and edges.csv, which {folder} lacks",
    )
    if path.is_file():
        require(
            not path.name.lower().endswith(NOT_TABLES),
            f"{path} cannot be read; unpack it, or save it as CSV, TSV or Parquet",
        )
        if npz.is_npz(path):
            return npz.read(path, seed)
    elif "train" not in parts and (raw := ogb.raw_folder(path)):
        return ogb.read_folder(raw, seed)
    elif files := openke.find_files(path):
        return openke.read_files(files)
    elif not parts and (only := tables.find(path, "triples") or tables.find(path, "facts")):
        parts = {"train": only}
    require(
        "train" in parts,
        f"{path} holds neither nodes.csv and edges.csv, nor train.txt, nor OGB's or OpenKE's files",
    )
    return triples.read_files(path, parts, seed, columns)


def _is_graph_folder(path: Path, has_facts: bool) -> bool:
    """One of a graph's two files stands for its folder. A folder of facts may hold anything."""
    stems = ("nodes", "edges")
    if path.is_dir():
        is_other = has_facts or openke.find_files(path)
        return not is_other and any(tables.find(path, stem) for stem in stems)
    is_one = path.name.split(".")[0].lower() in stems
    return is_one and all(tables.find(path.parent, stem) for stem in stems)


def writers(data: Graph | KnowledgeGraph) -> Writers:
    """By file name. Data that came in no files, or has been edited, gets CSV or TSV."""
    if isinstance(data, KnowledgeGraph):
        return openke.writers(data) if data.source == openke.SOURCE else fact_output.writers(data)
    return ogb.writers(data) if isinstance(data.source, ogb.Source) else node_output.writers(data)


def files_read(data: Graph | KnowledgeGraph, path: Path | None = None) -> list[Path]:
    """The files that `data` was read from, if need be by its `path`. No run may replace them."""
    source = data.source
    if isinstance(source, node_tables.Source):
        return [source.nodes.path, source.edges.path]
    if isinstance(source, triples.Source):
        return [table.path for table in source.tables.values()]
    if isinstance(source, ogb.Source):
        return [table.path for table in source.tables.values()] + [*source.split.glob("*")]
    if path is None:
        return []
    return openke.find_files(path) if path.is_dir() else [path]
