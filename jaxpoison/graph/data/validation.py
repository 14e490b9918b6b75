"""Host-side checks of the arrays that make up a graph. Each returns what it accepted."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.errors import InputError, require

# Models run in float32 and square the features.
LARGEST_VALUE = 1e15
MOST_FEATURES = 100_000_000


def on_host(values: Any) -> Any:
    """A tensor as NumPy or SciPy, and a narrow float such as bfloat16, which they lack, widened."""
    if hasattr(values, "detach") and hasattr(values, "layout"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
        if "sparse" not in str(values.layout):
            return values.numpy()
        entries = values.to_sparse_coo().coalesce()
        return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), entries.shape)
    is_narrow = str(getattr(values, "dtype", "")).startswith(("bfloat", "float16", "float8"))
    return values.astype(np.float32) if is_narrow else values


def integers(name: str, values: Any) -> np.ndarray:
    values = np.asarray(values)
    require(values.dtype.kind in "biuf", f"{name} must hold whole numbers, not {values.dtype}")
    if values.dtype.kind == "f":
        for broken in values[~np.isfinite(values) | (values != np.trunc(values))][:1]:
            raise InputError(f"{name} must hold whole numbers, but holds {broken}")
    return values.astype(np.int64)


def in_range(name: str, values: Any, size: int) -> np.ndarray:
    values = integers(name, values)
    outside = values[(values < 0) | (values >= size)]
    if outside.size:
        raise InputError(f"{name} holds index {outside[0]}, out of range 0 to {size - 1}")
    return values


def node_numbers(name: str, values: Any, size: int) -> np.ndarray:
    """Node numbers, from node numbers or a boolean mask."""
    values = np.asarray(values)
    require(values.ndim == 1, f"{name} must be one-dimensional, not of shape {values.shape}")
    if values.dtype == bool:
        require(len(values) == size, f"the mask {name} has {len(values)} entries, not {size}")
        return np.flatnonzero(values)
    values = in_range(name, values, size)
    require(
        len(np.unique(values)) == len(values),
        f"{name} repeats a node; give distinct node numbers or a boolean mask",
    )
    return values


def labels(values: Any, size: int) -> np.ndarray:
    return one_each(integers("labels", values), size)


def one_each(values: np.ndarray, size: int) -> np.ndarray:
    require(
        values.shape in {(size,), (size, 1)},
        f"labels must hold one class number for each of {size} nodes, not shape {values.shape}",
    )
    return values.reshape(size)


def edges(values: Any, size: int) -> np.ndarray:
    values = in_range("edges", values, size)
    require(values.shape[1:] == (2,), f"edges must have shape [E, 2], not {values.shape}")
    low, high = np.minimum(*values.T), np.maximum(*values.T)
    require((low != high).all(), "edges holds a self-loop")
    require(np.diff(np.sort(low * size + high)).all(), "edges holds the same pair twice")
    return values


def sparse_rows(name: str, data: Any, indices: Any, indptr: Any, shape: Any) -> sp.csr_array:
    """A matrix from its CSR parts. SciPy trusts the indices, so they are checked first."""
    shape = integers(f"the shape of {name}", shape)
    require(shape.shape == (2,), f"the shape of {name} must be two numbers, not {shape}")
    indices = in_range(name, indices, shape[1])
    indptr = integers(f"the indptr of {name}", indptr)
    try:
        result = sp.csr_array((np.asarray(data), indices, indptr), tuple(shape))
        result.check_format()
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a valid CSR matrix: {error}") from error
    return result


def canonical(values: Any) -> sp.csr_array:
    """A copy without repeated entries or stored zeros."""
    rows = sp.csr_array(values, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def matrix(name: str, values: Any) -> sp.csr_array:
    if not sp.issparse(values := on_host(values)):
        values = np.asarray(values)
    require(values.ndim == 2, f"{name} must be a matrix, not of shape {values.shape}")
    require(values.dtype.kind in "biuf", f"{name} must hold numbers, not {values.dtype}")
    require(
        values.shape[1] <= MOST_FEATURES,
        f"{name} has {values.shape[1]:,} columns; the limit is {MOST_FEATURES:,}",
    )
    result = sp.csr_array(values)
    bad = np.flatnonzero(~(np.abs(result.data) <= LARGEST_VALUE))
    if bad.size:
        row = np.searchsorted(result.indptr, bad[0], side="right") - 1
        raise InputError(
            f"{name} holds {result.data[bad[0]]} at row {row}, column {result.indices[bad[0]]}; "
            f"values must not be NaN, infinite or beyond {LARGEST_VALUE:g}"
        )
    return result


def split(parts: dict[str, np.ndarray], node_labels: np.ndarray) -> None:
    for name, part in parts.items():
        require(part.size, f"{name} is empty; each part of the split needs a labelled node")
        unlabelled = part[node_labels[part] < 0]
        if unlabelled.size:
            raise InputError(f"{name} holds node {unlabelled[0]}, whose label is negative")
    for first, second in itertools.combinations(parts, 2):
        shared = np.intersect1d(parts[first], parts[second])
        if shared.size:
            raise InputError(f"{first} and {second} overlap: both hold node {shared[0]}")
