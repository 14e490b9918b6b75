"""Features for injected nodes. They are drawn before an attack and never see a label."""

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.config import FeatureRecipe


def draw_features(
    rng: np.random.Generator, real: sp.csr_array, count: int, recipe: FeatureRecipe
) -> sp.csr_array:
    """`count` copies of random non-empty rows or, as the paper writes it, mean + N(0, 1)."""
    if recipe == "literal":
        noise = rng.standard_normal((count, real.shape[1]))
        return sp.csr_array((real.mean(axis=0) + noise).astype(np.float32))
    donors = rng.permutation(np.flatnonzero(np.diff(real.indptr)))
    return real[np.resize(donors, count)]
