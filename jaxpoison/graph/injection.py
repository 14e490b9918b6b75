"""`Injection`: the poison that every node injection attack returns."""

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison.errors import require
from jaxpoison.graph.data import Graph, SparseRows


class Injection(struct.PyTreeNode):
    """Nodes to append to a graph of N nodes. They take the numbers from N up.

    Attributes:
        features: `[injected, F]`.
        labels: `[injected]`, in the graph's own class numbers.
        edges: `[edges, 2]`, each undirected edge once, an injected node first.
    """

    features: SparseRows
    labels: np.ndarray
    edges: np.ndarray


def inject(graph: Graph, poison: Injection) -> Graph:
    """`graph` with `poison` appended as labelled training nodes."""
    size, edges = graph.num_nodes, np.asarray(poison.edges)
    require(
        poison.features.shape[1] == graph.features.shape[1] and (edges[:, 0] >= size).all(),
        "the poison was made for another graph: its feature count or node numbers do not fit",
    )
    added = size + np.arange(len(poison.labels))
    features = sp.vstack([graph.features.to_scipy(), poison.features.to_scipy()])
    return graph.replace(
        edges=np.concatenate([graph.edges, edges]),
        features=SparseRows.of(features),
        labels=np.concatenate([graph.labels, poison.labels]),
        idx_train=np.concatenate([graph.idx_train, added]),
        idx_injected=np.concatenate([graph.idx_injected, added]),
    ).checked()
