"""Dropping edges that a low-rank approximation of the adjacency lacks."""

import dataclasses

import numpy as np
from scipy.linalg import lu, qr

from jaxpoison._utils.errors import require_counts
from jaxpoison.graph.data.graph import Graph

# Usual values for a randomised eigendecomposition.
POWER_ITERATIONS, OVERSAMPLING = 4, 16


@dataclasses.dataclass(frozen=True)
class LowRank:
    """Keeps the edges that a low-rank approximation of the adjacency has. Call it on a graph.

    Unlike GCN-SVD it adds no edge and no weight, so nothing is N x N.

    Attributes:
        rank: of the approximation.
        threshold: the least weight in it that an edge needs to stay.
    """

    rank: int = 200
    threshold: float = 0.05

    def __post_init__(self) -> None:
        require_counts(self, "rank")

    def __call__(self, graph: Graph) -> Graph:
        adjacency, rng = graph.adjacency(), np.random.default_rng(0)
        width = min(self.rank + OVERSAMPLING, graph.num_nodes)
        basis = rng.standard_normal((graph.num_nodes, width), np.float32)
        for left in reversed(range(POWER_ITERATIONS)):
            basis = adjacency @ (adjacency @ basis)
            # LU keeps the span at a fraction of QR's cost, and only the last need be orthogonal.
            basis = lu(basis, permute_l=True)[0] if left else qr(basis, mode="economic")[0]
        values, vectors = np.linalg.eigh(basis.T @ (adjacency @ basis))
        top = np.argsort(-np.abs(values))[: self.rank]
        rows = basis @ vectors[:, top]
        parts = np.array_split(graph.edges, graph.num_edges // 2**15 + 1)
        weights = np.concatenate([(rows[e[:, 0]] * rows[e[:, 1]]) @ values[top] for e in parts])
        return graph.replace(edges=graph.edges[weights >= self.threshold])


def options(graph: Graph) -> list[LowRank]:
    return [LowRank(min(max(graph.num_nodes // nodes, 2), 256)) for nodes in (40, 12)]
