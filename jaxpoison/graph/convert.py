"""`jraph.GraphsTuple` in and out."""

from collections.abc import Mapping

import jraph
import numpy as np
import scipy.sparse as sp

from jaxpoison.errors import require
from jaxpoison.graph import checks
from jaxpoison.graph.data import Graph

MASKS = {"idx_train": "train_mask", "idx_val": "val_mask", "idx_test": "test_mask"}


def from_jraph(graph: jraph.GraphsTuple, seed: int = 0) -> Graph:
    """Read one graph whose `nodes` is a dict of per-node arrays.

    Its keys are `labels` and, optionally, `features`, `train_mask`, `val_mask` and `test_mask`.
    Missing masks are drawn with `seed`.
    """
    require(np.size(graph.n_node) == 1, "the GraphsTuple must hold one graph, without padding")
    nodes = graph.nodes
    require(
        isinstance(nodes, Mapping) and "labels" in nodes,
        "GraphsTuple.nodes must be a dict with 'labels' and, optionally, 'features', "
        "'train_mask', 'val_mask' and 'test_mask'",
    )
    size = int(np.sum(graph.n_node))
    senders = checks.in_range("senders", graph.senders, size)
    receivers = checks.in_range("receivers", graph.receivers, size)
    require(senders.shape == receivers.shape, "senders and receivers differ in length")
    adjacency = sp.coo_array((np.ones(len(senders)), (senders, receivers)), (size, size))
    split = {name: np.asarray(nodes[mask], bool) for name, mask in MASKS.items() if mask in nodes}
    return Graph.create(adjacency, nodes.get("features"), nodes["labels"], seed=seed, **split)


def to_jraph(graph: Graph) -> jraph.GraphsTuple:
    """The form that `from_jraph` reads, with dense features and both directions of each edge."""
    senders, receivers = graph.adjacency().nonzero()
    nodes = {"features": graph.features.to_scipy().toarray(), "labels": graph.labels}
    for name, mask in MASKS.items():
        nodes[mask] = np.isin(np.arange(graph.num_nodes), getattr(graph, name))
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([graph.num_nodes]),
        n_edge=np.array([len(senders)]),
    )


def as_graph(graph: Graph | jraph.GraphsTuple) -> Graph:
    """A checked `Graph`, from either form that the public functions accept."""
    if isinstance(graph, jraph.GraphsTuple):
        return from_jraph(graph)
    require(
        isinstance(graph, Graph),
        f"expected a Graph or a jraph.GraphsTuple, not {type(graph).__name__}",
    )
    return graph.checked()
