"""The five statistics of the NIPA paper's Table 5, defined so as to give its clean rows.

`PATH_SOURCES` is just above Pubmed's 19,717 nodes, so its path length is still exact.
"""

import dataclasses

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.errors import require
from jaxpoison.graph.data.convert import GraphLike, as_graph

WORD = 64
# Exact path lengths take time N * E, so larger graphs use this many random sources.
PATH_SOURCES = 20_000
TRIANGLE_ROWS = 4096


@dataclasses.dataclass(frozen=True)
class Statistics:
    """The shape of a graph in five numbers.

    Attributes:
        gini: inequality of the degrees; the textbook coefficient minus 1 / N.
        path_length: mean hops between connected, distinct nodes.
        entropy: of the degrees' shares, relative to equal degrees.
        power_law_exponent: the continuous estimate; infinite if all degrees are equal.
        triangles: their count.
    """

    gini: float
    path_length: float
    entropy: float
    power_law_exponent: float
    triangles: int


def statistics(graph: GraphLike) -> Statistics:
    """Compute the statistics of the NIPA paper's Table 5.

    Args:
        graph: a graph, or a symmetric SciPy matrix, in which a self-loop adds 1 to a degree.

    Returns:
        The five `Statistics`. Above 20,000 linked nodes, the path length is estimated from that
        many random sources.
    """
    adjacency = sp.csr_array(graph != 0) if sp.issparse(graph) else as_graph(graph).adjacency()
    require((adjacency != adjacency.T).nnz == 0, "the adjacency matrix must be symmetric")
    require(sp.triu(adjacency, k=1).nnz, "a graph without edges has no statistics")
    degrees = np.sort(np.diff(adjacency.indptr)).astype(np.float64)
    size, total = len(degrees), degrees.sum()
    linked = degrees[degrees > 0]
    spread = np.log(linked / max(degrees[0], 1)).sum()
    return Statistics(
        gini=float(2 * (np.arange(size) * degrees).sum() / (size * total) - 1),
        path_length=_path_length(adjacency),
        entropy=float(-(linked / total * np.log(linked / total)).sum() / np.log(size)),
        power_law_exponent=float(1 + len(linked) / spread) if spread else float("inf"),
        triangles=_triangles(adjacency),
    )


def _path_length(adjacency: sp.csr_array) -> float:
    """Breadth-first search from 64 sources at a time, one bit each."""
    linked = np.flatnonzero(np.diff(adjacency.indptr))
    adjacency = adjacency[linked][:, linked]
    sources = np.sort(np.random.default_rng(0).permutation(len(linked))[:PATH_SOURCES])
    hops = pairs = 0
    for start in range(0, len(sources), WORD):
        group = sources[start : start + WORD]
        frontier = np.zeros(len(linked), np.uint64)
        frontier[group] = np.uint64(1) << np.arange(len(group), dtype=np.uint64)
        seen, distance = frontier.copy(), 0
        while frontier.any():
            frontier = np.bitwise_or.reduceat(frontier[adjacency.indices], adjacency.indptr[:-1])
            frontier &= ~seen
            seen |= frontier
            distance += 1
            found = int(np.bitwise_count(frontier).sum())
            hops, pairs = hops + distance * found, pairs + found
    return hops / pairs


def _triangles(adjacency: sp.csr_array) -> int:
    # Pointing each edge at its end of higher degree keeps hubs from squaring the work.
    order = np.argsort(np.diff(adjacency.indptr))
    upward = sp.triu(adjacency[order][:, order], k=1, format="csr").astype(np.int64)
    blocks = (upward[row : row + TRIANGLE_ROWS] for row in range(0, len(order), TRIANGLE_ROWS))
    return int(sum(((block @ upward) * block).sum() for block in blocks))
