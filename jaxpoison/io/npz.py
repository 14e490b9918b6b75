"""Graphs as `.npz` files of CSR parts."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from jaxpoison.errors import naming, require
from jaxpoison.graph import checks
from jaxpoison.graph.data import Graph
from jaxpoison.io.arrays import read_arrays, require_version

FORMAT_VERSION = 1
CSR_PARTS = ("data", "indices", "indptr", "shape")
SPLIT = ("idx_train", "idx_val", "idx_test")
KEYS = {
    *(f"{matrix}_{part}" for matrix in ("adj", "attr") for part in CSR_PARTS),
    *SPLIT,
    *("attr_matrix", "labels", "idx_injected", "format_version"),
}


def read(path: Path, seed: int = 0, largest_component: bool = False) -> Graph:
    """The graph in `path`. `seed` draws whichever parts of the split the file lacks."""
    with naming(path):
        return _to_graph(read_arrays(path, KEYS), seed, largest_component)


def _matrix(arrays: Mapping[str, np.ndarray], prefix: str, name: str) -> sp.csr_array:
    keys = [f"{prefix}_{part}" for part in CSR_PARTS]
    missing = [key for key in keys if key not in arrays]
    require(not missing, f"it lacks {', '.join(missing)}")
    return checks.sparse_rows(f"{name} ({prefix}_*)", *(arrays[key] for key in keys))


def _to_graph(arrays: Mapping[str, np.ndarray], seed: int, largest_component: bool) -> Graph:
    require_version(arrays, FORMAT_VERSION)
    adjacency = _matrix(arrays, "adj", "adjacency")
    features: Any = arrays.get("attr_matrix")
    if any(f"attr_{part}" in arrays for part in CSR_PARTS):
        features = _matrix(arrays, "attr", "features")
    require("labels" in arrays, "it lacks labels")
    labels = arrays["labels"]
    if largest_component:
        _, component = sp.csgraph.connected_components(adjacency, directed=False)
        keep = np.flatnonzero(component == np.bincount(component).argmax())
        features = None if features is None else features[keep]
        return Graph.create(adjacency[keep][:, keep], features, labels[keep], seed=seed)
    split = {name: arrays[name] for name in SPLIT if name in arrays}
    graph = Graph.create(adjacency, features, labels, seed=seed, **split)
    if "idx_injected" in arrays:
        return graph.replace(idx_injected=arrays["idx_injected"]).checked()
    return graph


def write(file: IO[bytes], graph: Graph) -> None:
    """Write `graph` in the layout that `read` takes."""
    arrays: dict[str, Any] = {
        name: getattr(graph, name) for name in ("labels", *SPLIT, "idx_injected")
    }
    for prefix, matrix in (("adj", graph.adjacency()), ("attr", graph.features)):
        arrays |= {f"{prefix}_{part}": getattr(matrix, part) for part in CSR_PARTS}
    np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
