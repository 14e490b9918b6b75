"""Features on very different scales, levelled for the built-in models. The data keeps its own."""

import numpy as np
import scipy.sparse as sp

# A column's size is the root mean square of its non-zero values. Counts, TF-IDF and embeddings
# keep within these bounds, and models take them as they are.
WIDEST_RATIO = 100
SMALLEST_TYPICAL, LARGEST_TYPICAL = 1e-3, 30
# Centring fills a column in, so only those that are this full get it.
CENTRED_SHARE = 0.5


def needs_levelling(features: sp.csr_array) -> bool:
    counts = np.bincount(features.indices)
    squares = np.bincount(features.indices, np.square(features.data, dtype=np.float64))
    sizes = np.sqrt(squares[counts > 0] / counts[counts > 0])
    # A rare column may be small by chance, and does no harm if it is.
    common = sizes[counts[counts > 0] >= np.median(counts[counts > 0])]
    typical = SMALLEST_TYPICAL <= np.median(sizes) <= LARGEST_TYPICAL
    return bool(sizes.max() > WIDEST_RATIO * common.min() or not typical)


def levelled(features: sp.csr_array, idx_injected: np.ndarray) -> sp.csr_array:
    """`features`, standardised if they need it. Only real rows count, so a poison moves none."""
    real = features[np.delete(np.arange(features.shape[0]), idx_injected)].astype(np.float64)
    if not real.nnz or not needs_levelling(real):
        return features
    size, counts = real.shape[0], (real != 0).sum(axis=0)
    full = counts > CENTRED_SHARE * size
    centres = sp.csr_array((real.mean(axis=0) * full)[None])

    def centred(rows: sp.csr_array) -> sp.csr_array:
        return rows - centres[np.zeros(rows.shape[0], int)]

    sizes = np.sqrt(centred(real).power(2).sum(axis=0) / np.where(full, size, counts.clip(1)))
    # What is left of a constant column is rounding error.
    varies = sizes > 1e-12 * np.abs(centres.toarray()[0])
    if not varies.any():
        return features / abs(real).max()
    scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=varies)
    return (centred(features) @ sp.diags_array(scales)).tocsr()
