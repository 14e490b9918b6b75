"""Features for injected nodes. They are drawn before an attack and never see a label."""

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.config import FeatureRecipe
import os

def draw_features(
    rng: np.random.Generator, real: sp.csr_array, count: int, recipe: FeatureRecipe
) -> sp.csr_array:
    """`count` rows by `recipe`."""
    if recipe == "literal":
        noise = rng.standard_normal((count, real.shape[1]))
        return sp.csr_array((real.mean(axis=0) + noise).astype(np.float32))
    donors = real[rng.choice(np.flatnonzero(np.diff(real.indptr)), count)]
    return donors if recipe == "copies" else _recombine(rng, real, donors)


def _recombine(rng: np.random.Generator, real: sp.csr_array, donors: sp.csr_array) -> sp.csr_array:
    by_column = real.tocsc()
    frequency = np.diff(by_column.indptr)
    p = frequency ** float(os.environ.get("FP", 1)); p=p/p.sum()
    rows = donors.copy()
    for start, stop in zip(rows.indptr[:-1], rows.indptr[1:], strict=True):
        columns = rng.choice(len(p), stop - start, replace=False, p=p)
        values = by_column.data[by_column.indptr[columns] + rng.integers(frequency[columns])]
        rows.indices[start:stop] = columns
        rows.data[start:stop] = values * np.linalg.norm(rows.data[start:stop]) / np.linalg.norm(values)
    rows.has_sorted_indices = False
    return rows.sorted_indices()
