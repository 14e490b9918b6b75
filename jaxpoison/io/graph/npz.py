"""Graphs as `.npz` files of CSR parts."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.arrays import read_arrays, require_version
from jaxpoison._utils.errors import naming, require
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import PARTS, part_named

FORMAT_VERSION = 1
MOST_GIB = 8
CSR_PARTS = ("data", "indices", "indptr", "shape")
DENSE = ("attr_matrix", "features", "feat", "x")
KEYS = {f"{matrix}_{part}" for matrix in ("adj", "attr") for part in CSR_PARTS}
KEYS |= {"labels", "idx_injected", "format_version"}


def is_npz(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".npz" or file.read(4) == b"PK\x03\x04"


def read(
    path: Path, seed: int = 0, largest_component: bool = False, reading: Reading = Reading()
) -> Graph:
    """The graph in `path`. `seed` draws whichever parts of the split the file lacks."""
    with naming(path):
        require_version(read_arrays(path, {"format_version"}), FORMAT_VERSION)
        with zipfile.ZipFile(path) as archive:
            keys = [Path(name).stem for name in archive.namelist()]
        dense = [key for key in DENSE if key in keys and "attr_data" not in keys][:1]
        arrays = read_arrays(path, {*KEYS, *dense, "split", *filter(part_named, keys)}, MOST_GIB)
        adjacency = _matrix(arrays, "adj", "adjacency")
        features: Any = arrays[dense[0]] if dense else None
        if any(f"attr_{part}" in arrays for part in CSR_PARTS):
            features = _matrix(arrays, "attr", "features")
        require("labels" in arrays, "it lacks labels")
        if largest_component:
            _, component = sp.csgraph.connected_components(adjacency, directed=False)
            keep = np.flatnonzero(component == np.bincount(component).argmax())
            features = None if features is None else features[keep]
            kept = adjacency[keep][:, keep], features, arrays["labels"][keep]
            return Graph.of(RawGraph.of_matrices(*kept, subject=None), seed)
        rest = {"subject": path, "reading": reading, "ours": "format_version" in arrays}
        rest["injected"] = arrays.get("idx_injected", ())
        raw_graph = RawGraph.of_matrices(adjacency, features, arrays["labels"], **rest)
        fields = {key: arrays.get(key) for key in keys if key not in {*KEYS, *dense}}
        return Graph.of(raw_graph.with_split_in(fields, seed), seed)


def _matrix(arrays: Mapping[str, np.ndarray], prefix: str, name: str) -> sp.csr_array:
    keys = [f"{prefix}_{part}" for part in CSR_PARTS]
    missing = [key for key in keys if key not in arrays]
    require(not missing, f"it lacks {', '.join(missing)}")
    return validation.sparse_rows(f"{name} ({prefix}_*)", *(arrays[key] for key in keys))


def write(graph: Graph, path: Path) -> None:
    """Write `graph` in the layout that `read` takes."""
    arrays = {name: getattr(graph, name) for name in ("labels", *PARTS, "idx_injected")}
    for prefix, matrix in (("adj", graph.adjacency()), ("attr", graph.features)):
        arrays |= {f"{prefix}_{part}": getattr(matrix, part) for part in CSR_PARTS}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
