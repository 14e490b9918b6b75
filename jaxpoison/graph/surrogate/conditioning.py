"""Scaling and preconditioning that let the fast surrogate converge in a few iterations."""

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import standardise
from jaxpoison.graph.ops.propagation import normalised

# All four constants are set by hand.
# Longer rows would stall the solver. In multiples of the real rows' root mean square length.
LONGEST_ROW = 4.0
RARITY = 0.25  # a column is scaled by its smoothed count of non-zeros, to minus this power
SKETCH = 32  # directions in the randomised SVD behind the preconditioner
POWER_ITERATIONS = 3


def condition(
    rng: np.random.Generator, graph: Graph
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Rescaled features, each column's factor, and a sketch of training's stiffest directions.

    A real node's twice-propagated row gets mean square length 1, so one penalty suits any scale.
    The sketch is `[directions, features]`: the training rows' leading right singular vectors, each
    times its singular value.
    """
    propagation = normalised(graph.adjacency())
    real = np.delete(np.arange(graph.num_nodes), graph.idx_injected)

    features = standardise(graph.features.to_scipy()).astype(np.float64)
    # Adam gives each weight its own step size, so a GCN leans on rare features more than an L2
    # penalty alone would.
    factors = ((features != 0).sum(axis=0) + 5.0) ** -RARITY
    features = features @ sp.diags_array(factors)
    lengths = np.sqrt(features.power(2).sum(axis=1))
    longest = LONGEST_ROW * np.sqrt(np.square(lengths[real]).mean())
    features = sp.diags_array(longest / np.maximum(lengths, longest)) @ features

    def rows(directions: np.ndarray) -> np.ndarray:
        return propagation @ (propagation @ (features @ directions))

    directions = rng.standard_normal((features.shape[1], SKETCH))
    size = np.sqrt(np.square(rows(directions)[real]).mean())
    features /= size
    trains = np.isin(np.arange(graph.num_nodes), graph.idx_train)[:, None]
    for _ in range(POWER_ITERATIONS):
        span = trains * np.linalg.qr(trains * rows(directions)).Q
        directions = features.T @ (propagation @ (propagation @ span))
    _, values, vectors = np.linalg.svd(directions.T, full_matrices=False)
    return features, factors / size, values[:, None] * vectors
