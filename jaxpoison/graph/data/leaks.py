"""Finding features that give the label away, since no poison can affect a model that reads them.

The thresholds are our own rules of thumb. They decide only whether loading raises an error, and
never change the data.
"""

import numpy as np
import scipy.sparse as sp

SAMPLE = 2000
# With fewer nodes outside the largest class, an honest feature can match by chance.
FEWEST = 12
# A copy may be wrong on this share of those nodes.
SLIPS = 0.05
# Below this many nodes, a strong but honest measurement can part the classes by chance.
SURE = 200


def sample(labels: np.ndarray) -> np.ndarray:
    """Some labelled nodes, evenly from each class, so that the check takes a fixed time."""
    known = np.flatnonzero(labels >= 0)
    order = known[np.argsort(labels[known], kind="stable")]
    _, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    steps = np.ceil(counts / max(SAMPLE // len(counts), FEWEST)).astype(int)
    return order[(np.arange(len(order)) - starts.repeat(counts)) % steps.repeat(counts) == 0]


def leaking(rows: sp.csr_array, labels: np.ndarray) -> list[int]:
    """The columns that each tell the label, or else those that spell it out one-hot."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    minority = len(labels) - sizes.max()
    if minority < FEWEST:
        return []
    present, places = np.unique(rows.indices, return_inverse=True)
    columns = sp.csr_array((rows.data, places, rows.indptr), (len(labels), len(present))).tocsc()
    filled = np.diff(columns.indptr)
    full = np.flatnonzero(filled >= (1 - SLIPS) * minority)
    values = columns[:, full].T.toarray()
    found = [i for i, each in zip(full, values, strict=True) if _tells(each, labels, int(minority))]
    alike = np.flatnonzero(np.isin(filled, sizes))
    hot = {i: labels[columns.indices[columns.indptr[i] : columns.indptr[i + 1]]] for i in alike}
    hot = {
        i: own[0] for i, own in hot.items() if sizes[own[0]] == (own == own[0]).sum() == len(own)
    }
    if len(set(hot.values())) >= len(sizes) - 1:
        found += hot
    return present[np.unique(found).astype(int)].tolist()


def _tells(values: np.ndarray, labels: np.ndarray, minority: int) -> bool:
    distinct, codes = np.unique(values, return_inverse=True)
    classes = labels.max() + 1
    if 4 * len(distinct) <= len(values):
        table = sp.coo_array((np.ones(len(codes)), (codes, labels))).tocsr()
        return len(values) - table.max(axis=1).sum() <= SLIPS * minority
    # Among equal values, two classes would overlap.
    has_ranges = np.count_nonzero(np.diff(labels[np.argsort(codes)])) < classes
    if not has_ranges or len(np.unique(codes * classes + labels)) > len(distinct):
        return False
    means = np.bincount(labels, values) / np.bincount(labels)
    return len(values) >= SURE or np.var(values - means[labels]) < SLIPS * np.var(values)
