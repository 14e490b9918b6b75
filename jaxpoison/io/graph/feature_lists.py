"""MUSAE's `features.json`: for each node's id, the numbers of the features that it has."""

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.graph import Graph
from jaxpoison.io.tables.decoding import read_text
from jaxpoison.io.tables.table import canonical

FORM = "it must map each node's id to a list of feature numbers, or to a vector"


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureLists:
    """The file as it came. A row that is not all ones is an object, from number to value."""

    path: Path
    lists: dict[str, Any]
    is_dense: bool
    rows: sp.csr_array

    @classmethod
    def read(cls, path: Path, ids: pa.Array) -> Self | None:
        """With a row for each of `ids`. None if it is about something else."""
        with naming(path):
            content = read_text(path).content
            try:
                lists = json.loads(content)
                keys = [*lists] if isinstance(lists, dict) else []
                nodes = pc.index_in(canonical(pa.array(keys, pa.string())), canonical(ids))
                if nodes.null_count == len(nodes):
                    return None
                sizes = [len(row) for row in lists.values()]
                entries = np.array([*itertools.chain(*lists.values())], float)
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(f"{FORM} ({error})") from error
            require(entries.ndim == 1 and len(entries), FORM)
            for name in itertools.compress(lists, nodes.is_null().to_pylist()):
                raise InputError(f"it names the node {name!r}, which the table of nodes lacks")
            rows, own = nodes.to_numpy().repeat(sizes), lists.values()
            are_numbers = ((entries % 1 == 0) & (entries >= 0)).all()
            is_dense = len(set(sizes)) == 1 and not (
                are_numbers and 2 * sum(len(set(row)) == len(row) for row in own) > len(own)
            )
            if is_dense:
                columns, values = np.tile(np.arange(sizes[0]), len(sizes)), entries
            else:
                columns = validation.in_range("a list", entries, validation.MOST_FEATURES)
                given = (row.values() if isinstance(row, dict) else [1] * len(row) for row in own)
                values = np.array([*itertools.chain(*given)], np.float32)
            # A feature that is listed twice counts once.
            once = np.unique(rows * (columns.max() + 1) + columns, return_index=True)[1]
            shape = len(ids), columns.max() + 1
            matrix = sp.csr_array((values[once], (rows[once], columns[once])), shape)
        return cls(path, lists, is_dense, matrix)

    def write(self, graph: Graph, known: int, path: Path) -> None:
        """With a row for each node after the first `known`."""
        ids, rows = graph.node_ids[known:], graph.features.to_scipy()[known:, : self.rows.shape[1]]
        added: dict[str, Any] = {}
        for name, row in zip(map(str, ids), rows.toarray(), strict=True):
            held = {int(i): float(row[i]) for i in np.flatnonzero(row)}
            is_plain = set(held.values()) <= {1}
            added[name] = row.tolist() if self.is_dense else [*held] if is_plain else held
        path.write_text(json.dumps(self.lists | added), "utf-8")
