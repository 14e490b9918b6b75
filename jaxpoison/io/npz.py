"""Graphs as `.npz` files of CSR parts. Nothing is ever pickled or unpickled."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from jaxpoison.errors import InputError, require
from jaxpoison.graph import checks
from jaxpoison.graph.data import Graph

FORMAT_VERSION = 1
CSR_PARTS = ("data", "indices", "indptr", "shape")
SPLIT = ("idx_train", "idx_val", "idx_test")
KEYS = {
    *(f"{matrix}_{part}" for matrix in ("adj", "attr") for part in CSR_PARTS),
    *SPLIT,
    *("attr_matrix", "labels", "idx_injected", "format_version"),
}
MOST_BYTES = 8 * 2**30


def read(path: Path, seed: int = 0, largest_component: bool = False) -> Graph:
    """The graph in `path`. `seed` draws whichever parts of the split the file lacks."""
    try:
        return _to_graph(_read_arrays(path), seed, largest_component)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Only the keys that we use, since public files hold pickled names beside them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member.filename).stem: member for member in archive.infolist()}
            wanted = {key: member for key, member in members.items() if key in KEYS}
            size = sum(member.file_size for member in wanted.values())
            require(size <= MOST_BYTES, f"it unpacks to more than {MOST_BYTES >> 30} GiB")
            return {key: _read_array(key, archive.open(member)) for key, member in wanted.items()}
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"not a readable .npz archive ({error})") from error


def _read_array(key: str, file: IO[bytes]) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{key} is not a plain array of numbers ({error})") from error


def _matrix(arrays: Mapping[str, np.ndarray], prefix: str, name: str) -> sp.csr_array:
    keys = [f"{prefix}_{part}" for part in CSR_PARTS]
    missing = [key for key in keys if key not in arrays]
    require(not missing, f"it lacks {', '.join(missing)}")
    return checks.sparse_rows(f"{name} ({prefix}_*)", *(arrays[key] for key in keys))


def _to_graph(arrays: Mapping[str, np.ndarray], seed: int, largest_component: bool) -> Graph:
    version = arrays.get("format_version", FORMAT_VERSION)
    require(
        np.array_equal(version, FORMAT_VERSION),
        f"it has format version {version}, but this jaxpoison reads {FORMAT_VERSION}; upgrade it",
    )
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
