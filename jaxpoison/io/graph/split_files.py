"""A graph's split in files of its own: `split.csv`, or a list of ids for each part."""

import dataclasses
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError
from jaxpoison.io.graph.node_roles import NODES
from jaxpoison.io.tables import files
from jaxpoison.io.tables.columns import Schema
from jaxpoison.io.tables.names import canonical
from jaxpoison.io.tables.table import Table

IDS = Schema("", {"id": NODES.names["id"][:5]}, required=("id",))
WORDS = dataclasses.replace(IDS, names={"id": IDS.names["id"], "split": ("split",)})


def read(folder: Path, ids: pa.Array) -> tuple[dict[str, np.ndarray], list[Path]]:
    """The parts, as places among `ids`, and the files that gave them."""
    if path := files.find(folder, "split", "splits"):
        table = _headed(Table.read(path, WORDS), ids).with_split_column()
        if "split" not in table.roles:
            raise InputError(f"{path} must have an id and train, val or test in each row")
        nodes = _nodes(table, ids)
        return {part: nodes[rows] for part, rows in table.parts().items()}, [path]
    paths = files.part_files(folder, loosely=False)
    tables = {part: _headed(Table.read(path, IDS), ids) for part, path in paths.items()}
    return {part: _nodes(table, ids) for part, table in tables.items()}, [*paths.values()]


def _headed(table: Table, ids: pa.Array) -> Table:
    first = canonical(table.text("id")[:1])
    is_data = table.has_header or not len(table) or pc.is_in(first, canonical(ids))[0].as_py()
    return table if is_data else table.under_first_row()


def _nodes(table: Table, ids: pa.Array) -> np.ndarray:
    names = table.text("id")
    nodes = pc.index_in(canonical(names), canonical(ids)).fill_null(-1).to_numpy()
    for row in np.flatnonzero(nodes < 0)[:1]:
        raise InputError(f"{table.where(row)} names {names[row].as_py()!r}, which is no node's id")
    return nodes
