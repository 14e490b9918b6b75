"""A seeded stand-in for a citation graph, for runs without data or network.

The constants are our own choice, and are fitted to no data set. `HOMOPHILY` is the chance that an
edge is drawn within its class, and `ON_TOPIC` the same for each of a node's `WORDS_PER_NODE` words.
"""

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph

HOMOPHILY = 0.75
WORDS_PER_NODE = 24
ON_TOPIC = 0.2
CLASS_SPREAD = 1.0  # of dense features' class means, in units of one feature's noise


def synthetic(
    seed: int = 0,
    nodes: int = 1000,
    classes: int = 5,
    features: int = 400,
    degree: float = 4.0,
    dense: bool = False,
) -> Graph:
    """Generate a graph with heavy-tailed degrees, whose edges mostly join nodes of one class.

    Args:
        seed: draws the graph and its 10/10/80 split.
        nodes: the number of nodes.
        classes: the number of classes.
        features: the number of features.
        degree: the mean degree, before repeated edges and self-loops are dropped.
        dense: give Gaussian embeddings as features, instead of bags of words.

    Returns:
        The graph.
    """
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=nodes)

    def draw(owners: np.ndarray, groups: np.ndarray, weight: np.ndarray, own: float) -> np.ndarray:
        """An item for each owner, by weight: of the owner's class with probability `own`."""
        items = rng.choice(len(groups), len(owners), p=weight / weight.sum())
        loyal = rng.random(len(owners)) < own
        for label in np.unique(groups):
            chosen, share = loyal & (labels[owners] == label), weight * (groups == label)
            items[chosen] = rng.choice(len(groups), chosen.sum(), p=share / share.sum())
        return items

    def indicator(rows: np.ndarray, columns: np.ndarray, width: int) -> sp.csr_array:
        counts = sp.csr_array((np.ones(len(rows)), (rows, columns)), (nodes, width))
        return (counts > 0).astype(np.float32)

    citing = np.arange(round(nodes * degree / 2)) % nodes
    cited = draw(citing, labels, rng.pareto(2.0, nodes) + 0.2, HOMOPHILY)
    if dense:
        means = rng.normal(0, CLASS_SPREAD / features**0.5, (classes, features)).astype(np.float32)
        rows = means[labels] + rng.standard_normal((nodes, features), np.float32)
    else:
        authors, topics = np.repeat(np.arange(nodes), WORDS_PER_NODE), np.arange(features) % classes
        words = draw(authors, topics, rng.lognormal(size=features), ON_TOPIC)
        rows = indicator(authors, words, features)
    adjacency = indicator(citing, cited, nodes)
    return Graph.of(RawGraph.of_matrices(adjacency, rows, labels, subject=None), seed)
