"""Features on very different scales, levelled for the built-in models. The data keeps its own."""

from typing import Any

import numpy as np
import scipy.sparse as sp

# A column's size is the root mean square of its non-zero values. Counts, TF-IDF and embeddings
# keep within these bounds, and models take them as they are.
WIDEST_RATIO = 100
SMALLEST_TYPICAL, LARGEST_TYPICAL = 1e-3, 30
# Centring fills a column in, so only those that are this full get it.
CENTRED_SHARE = 0.5
DENSE_SHARE = 0.25


def compact(rows: sp.csr_array) -> Any:
    """`rows` as a NumPy array if that is the faster form, as it is for embeddings."""
    if rows.nnz == rows.shape[0] * rows.shape[1] and rows.has_canonical_format:
        return rows.data.reshape(rows.shape)
    return rows.toarray() if rows.nnz > DENSE_SHARE * rows.shape[0] * rows.shape[1] else rows


def needs_levelling(features: sp.csr_array) -> bool:
    if isinstance(rows := compact(features), np.ndarray):
        counts, squares = (
            np.count_nonzero(rows, axis=0),
            np.einsum("ij,ij->j", rows, rows, dtype=float),
        )
    else:
        counts = np.bincount(features.indices)
        squares = np.bincount(features.indices, np.square(features.data, dtype=np.float64))
    sizes = np.sqrt(squares[counts > 0] / counts[counts > 0])
    # A rare column may be small by chance, and does no harm if it is.
    common = sizes[counts[counts > 0] >= np.median(counts[counts > 0])]
    typical = SMALLEST_TYPICAL <= np.median(sizes) <= LARGEST_TYPICAL
    return bool(sizes.max() > WIDEST_RATIO * common.min() or not typical)


def levelled(features: sp.csr_array, idx_injected: np.ndarray) -> sp.csr_array:
    """`features`, standardised if they need it. Only real rows count, so a poison moves none."""
    centres, scales = levels(features, idx_injected)
    if not centres.any() and (scales == 1).all():
        return features
    return (_centred(features, centres) @ sp.diags_array(scales)).tocsr()


def levels(features: sp.csr_array, idx_injected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `levelled` takes from each column, and then multiplies it by."""
    real = features
    if len(idx_injected):
        real = features[np.delete(np.arange(features.shape[0]), idx_injected)]
    size, width = real.shape
    if not real.nnz or not needs_levelling(real):
        return np.zeros(width), np.ones(width)
    real = real.astype(np.float64)
    counts = (real != 0).sum(axis=0)
    full = counts > CENTRED_SHARE * size
    centres = real.mean(axis=0) * full
    squares = _centred(real, centres).power(2).sum(axis=0)
    sizes = np.sqrt(squares / np.where(full, size, counts.clip(1)))
    # What is left of a constant column is rounding error.
    varies = sizes > 1e-12 * np.abs(centres)
    if not varies.any():
        return np.zeros(width), np.full(width, 1 / abs(real).max())
    return centres, np.divide(1, sizes, out=np.zeros(width), where=varies)


def _centred(rows: sp.csr_array, centres: np.ndarray) -> sp.csr_array:
    return rows - sp.csr_array(centres[None])[np.zeros(rows.shape[0], int)]
