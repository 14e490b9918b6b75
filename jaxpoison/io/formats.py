"""Which reader a path needs, and which writer gives data back in the form in which it came."""

from pathlib import Path

import pyarrow.compute as pc

from jaxpoison import registry
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.files import Writers
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.io.graph import node_tables, npz, ogb
from jaxpoison.io.graph.node_roles import IDS
from jaxpoison.io.kg import openke, triples
from jaxpoison.io.kg.fact_columns import FACTS
from jaxpoison.io.tables import files
from jaxpoison.io.tables.columns import Stated
from jaxpoison.io.tables.table import Table
from jaxpoison.kg.data.graph import KnowledgeGraph

NOT_TABLES = (".zip", ".tar", ".tgz", ".tar.gz", ".xlsx", ".xls", ".pt", ".pkl", ".pickle")


def read(
    path: Path,
    seed: int,
    columns: Stated,
    node_columns: Stated,
    edge_columns: Stated,
    reading: Reading,
) -> Graph | KnowledgeGraph:
    folder = path if path.is_dir() else path.parent
    nodes, edges = files.graph_files(path)
    for_any = Reading(ignore_columns=reading.ignore_columns)
    is_for_graph = node_columns or edge_columns or reading != for_any
    if path.is_dir():
        parts = triples.part_files(path, loosely=not (nodes and edges))
        # Beside a graph's tables, train.txt may list nodes. A folder of facts may hold anything.
        is_graph: object = (nodes or edges) and not openke.find_files(path)
        if is_graph and "train" in parts:
            is_graph = nodes and edges and (is_for_graph or _lists_nodes(parts["train"]))
    else:
        parts = {"train": path}
        is_graph = nodes and edges and not columns and (is_for_graph or not _holds_facts(path))
    if is_graph:
        require(
            not columns,
            f"columns is for facts, whose file must be named itself; {path} holds a graph, "
            "which takes node_columns and edge_columns",
        )
        if not (nodes and edges):
            stem = "edges" if nodes else "nodes"
            raise InputError(f"{folder} has no {stem}.csv, {stem}.tsv or {stem}.parquet")
        try:
            return node_tables.read_files([nodes, edges], seed, node_columns, edge_columns, reading)
        except InputError as error:
            if is_for_graph or not _holds_facts(edges):
                raise
            raise InputError(f"{error}. To read {edges} as facts, name that file itself") from error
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
            return npz.read(path, seed, reading=reading)
    elif "train" not in parts and (raw := ogb.raw_folder(path)):
        return ogb.read_folder(raw, seed, reading)
    elif found := openke.find_files(path):
        return openke.read_files(found)
    elif not parts and (only := files.lone_table(path)):
        parts = {"train": only}
    require(
        "train" in parts,
        f"{path} holds neither nodes.csv and edges.csv, nor train.txt, nor OGB's or OpenKE's files",
    )
    require(not is_for_graph, f"{path} holds facts, which take only columns and ignore_columns")
    return triples.read_files(path, parts, seed, FACTS.stating(columns, reading.ignore_columns))


def _lists_nodes(path: Path) -> bool:
    return Table.read(path, IDS, may_stop_short=True).cells.num_columns < len(FACTS.required)


def _holds_facts(path: Path) -> bool:
    """Whether a table of edges has a column of relations: headed so, or of words between names."""
    try:
        table = Table.read(path, FACTS, may_stop_short=True)
    except InputError:
        return False
    if not len(table) or table.has_header or table.cells.num_columns != len(FACTS.required):
        return not table.is_by_place
    return not pc.any(pc.is_in(table.text("relation"), table.text("head"))).as_py()


def writers(data: Graph | KnowledgeGraph) -> Writers:
    """A writer for each file, by its name. Data that came in no files gets CSV or TSV."""
    plain = "graph-tables" if isinstance(data, Graph) else "fact-tables"
    return registry.get(registry.Format, getattr(data.source, "format", plain)).load()(data)


def files_read(data: Graph | KnowledgeGraph, path: Path | None = None) -> list[Path]:
    """The files that `data` was read from, or else its `path`. No run may replace them."""
    return [*getattr(data.source, "paths", [path] if path else [])]
