"""Features rescaled for the built-in models, where they need it. The data keeps its own.

The statistics include injected nodes, as they would in a victim's own preprocessing.

The thresholds are our own, from neither paper; the comment beside each gives its reason.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

# A column's size is the root mean square of its non-zero values. Counts, TF-IDF and embeddings
# keep within these bounds, and models take them as they are.
WIDEST_RATIO = 100
SMALLEST_TYPICAL, LARGEST_TYPICAL = 1e-3, 30
MOST_SHARED = 0.99  # of the rows' mean square length, that their mean row may account for
# Centring fills a column in, so only those that are this full get it.
CENTRED_SHARE, CENTRED_SHARE_IF_LONG = 0.5, 0.1
# One Adam step moves a hidden unit, at all nodes together, by the learning rate times a row's sum.
# Citeseer's sum of 32 trains well; Amazon Computers' 204 switches units off for good.
LARGEST_SUM = 40
SHORTENED_LENGTH = 3.0  # about that of Cora's rows
DENSE_SHARE = 0.25  # of non-zero entries, above which a dense array is used; only for speed


class Scaling(NamedTuple):
    """What to subtract from each column, and then multiply it by."""

    centres: np.ndarray
    scales: np.ndarray

    def of(self, rows: sp.csr_array) -> sp.csr_array:
        if self.centres.any():
            rows = rows - sp.csr_array(self.centres[None])[np.zeros(rows.shape[0], int)]
        return rows if (self.scales == 1).all() else (rows @ sp.diags_array(self.scales)).tocsr()


def compact(rows: sp.csr_array) -> Any:
    """`rows` as a NumPy array if that is the faster form, as it is for embeddings."""
    if rows.nnz == rows.shape[0] * rows.shape[1] and rows.has_canonical_format:
        return rows.data.reshape(rows.shape)
    return rows.toarray() if rows.nnz > DENSE_SHARE * rows.shape[0] * rows.shape[1] else rows


def lengths(rows: Any) -> np.ndarray:
    """Of dense or sparse rows."""
    if sp.issparse(rows):
        return np.sqrt(rows.astype(np.float64).power(2).sum(axis=1))
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))


def needs_standardising(features: sp.csr_array) -> bool:
    return any(_faults(features)) or _is_long(features)


def standardise(features: sp.csr_array) -> sp.csr_array:
    """The features as the built-in models see them."""
    return scaling_of(features).of(features)


def comparable(features: sp.csr_array) -> sp.csr_array:
    """For cosines between rows. A unit that all columns share makes no difference to them."""
    return _standard(features).of(features) if _faults(features)[0] else features


def scaling_of(features: sp.csr_array) -> Scaling:
    """Standardise if need be; then, if the rows are long, centre and shorten them."""
    size, width = features.shape
    first = (
        _standard(features) if any(_faults(features)) else Scaling(np.zeros(width), np.ones(width))
    )
    if not _is_long(rows := first.of(features)):
        return first
    is_full = (rows != 0).sum(axis=0) > CENTRED_SHARE_IF_LONG * size
    centres = np.where(is_full, features.mean(axis=0), first.centres)
    length = np.sqrt(np.square(lengths(Scaling(centres, first.scales).of(features))).mean())
    if not length:
        return first
    return Scaling(centres, first.scales * min(SHORTENED_LENGTH / length, 1))


def _faults(features: sp.csr_array) -> tuple[bool, bool]:
    """Whether some columns or an offset dominate; and whether all values are tiny or huge."""
    if not features.nnz:
        return False, False
    if isinstance(rows := compact(features), np.ndarray):
        counts, sums = np.count_nonzero(rows, axis=0), rows.sum(axis=0, dtype=float)
        squares = np.einsum("ij,ij->j", rows, rows, dtype=float)
    else:
        values = features.data.astype(np.float64)
        counts, sums, squares = (np.bincount(rows.indices, w) for w in (None, values, values**2))
    sizes = np.sqrt(squares[counts > 0] / counts[counts > 0])
    # A rare column may be small by chance, and does no harm if it is.
    common = sizes[counts[counts > 0] >= np.median(counts[counts > 0])]
    is_offset = sums @ sums > MOST_SHARED * rows.shape[0] * squares.sum()
    is_uneven = bool(sizes.max() > WIDEST_RATIO * common.min() or is_offset)
    return is_uneven, not SMALLEST_TYPICAL <= np.median(sizes) <= LARGEST_TYPICAL


def _is_long(rows: sp.csr_array) -> bool:
    """Entries count with the sign of their column's mean, so centred embeddings are not long."""
    sums = np.ones(rows.shape[0], np.float32) @ rows
    return bool(np.median(rows @ np.sign(sums)) > LARGEST_SUM)


def _standard(features: sp.csr_array) -> Scaling:
    (size, width), rows = features.shape, features.astype(np.float64)
    counts = (rows != 0).sum(axis=0)
    full = counts > CENTRED_SHARE * size
    centres = rows.mean(axis=0) * full
    squares = Scaling(centres, np.ones(width)).of(rows).power(2).sum(axis=0)
    sizes = np.sqrt(squares / np.where(full, size, counts.clip(1)))
    # What is left of a constant column is rounding error.
    varies = sizes > 1e-12 * np.abs(centres)
    if not varies.any():
        return Scaling(np.zeros(width), np.full(width, 1 / abs(rows).max()))
    return Scaling(centres, np.divide(1, sizes, out=np.zeros(width), where=varies))
