"""Graphs from and to jraph and plain arrays, and the one door for every form."""

from collections.abc import Mapping
from typing import Any

import jraph
import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.labels import MISSING, UNKNOWN
from jaxpoison.graph.data.networkx import from_networkx
from jaxpoison.graph.data.pyg import from_pyg
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import ONLY_BLANKS, Reading
from jaxpoison.graph.data.split import MASKS, PARTS, from_fields

GraphLike = Any  # a Graph, a jraph.GraphsTuple, a PyG Data or a NetworkX graph


def from_jraph(graph: jraph.GraphsTuple, seed: int = 0, **options: Any) -> Graph:
    """Read one graph whose `nodes` is a dict of per-node arrays.

    Args:
        graph: its `nodes` has `labels` and, optionally, `features` and a split, such as
            `train_mask`, `val_mask` and `test_mask`.
        seed: draws the missing parts of the split.
        options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as in
            `datasets.load`.

    Returns:
        The checked graph.
    """
    require(np.size(graph.n_node) == 1, "the GraphsTuple must hold one graph, without padding")
    nodes = graph.nodes
    require(
        isinstance(nodes, Mapping) and "labels" in nodes,
        "GraphsTuple.nodes must be a dict with 'labels' and, optionally, 'features', "
        "'train_mask', 'val_mask' and 'test_mask'",
    )
    size = int(np.sum(graph.n_node))
    senders = validation.in_range("senders", graph.senders, size)
    receivers = validation.in_range("receivers", graph.receivers, size)
    require(senders.shape == receivers.shape, "senders and receivers differ in length")
    others = {name: each for name, each in nodes.items() if name not in ("labels", "features")}
    others |= graph.globals if isinstance(graph.globals, Mapping) else {}
    split, names, notes = from_fields(others, size, seed)
    spare = [name for name in others if name not in names] + ["edges"] * (graph.edges is not None)
    raw_graph = RawGraph(
        size=size,
        ends=(senders, receivers),
        features=nodes.get("features"),
        labels=nodes["labels"],
        split=split,
        reading=Reading.of(**options),
        roles={"label": ["labels"], "split": names},
        changes=notes + unread("field", spare),
    )
    return Graph.of(raw_graph, seed)


def to_jraph(graph: Graph) -> jraph.GraphsTuple:
    """The form that `from_jraph` reads, with dense features and both directions of each edge."""
    senders, receivers = graph.adjacency().nonzero()
    nodes = {"features": graph.dense_features(), "labels": graph.labels}
    return jraph.GraphsTuple(
        nodes=nodes | {mask: graph.mask(name) for name, mask in MASKS.items()},
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([graph.num_nodes]),
        n_edge=np.array([len(senders)]),
    )


def to_arrays(graph: Graph) -> dict[str, Any]:
    """The arguments of `Graph.create`, with SciPy matrices."""
    named = [*graph.origin.classes.values()] if graph.origin else []
    # A class such as -1 or "unknown" must stay one.
    like_marks = [n for n in map(str, named) if n.lower() in MISSING | UNKNOWN or n[0] == "-"]
    return {
        "adjacency": graph.adjacency(),
        "features": graph.features.to_scipy(),
        "labels": np.fromiter(graph.label_names, object) if named else graph.labels.copy(),
        **{name: getattr(graph, name).copy() for name in PARTS},
        **({"unlabelled": ONLY_BLANKS} if like_marks else {}),
    }


def as_graph(graph: GraphLike) -> Graph:
    """A checked `Graph`, from any form that the public functions accept."""
    if isinstance(graph, Graph):
        return graph.checked()
    if isinstance(graph, jraph.GraphsTuple):
        return from_jraph(graph)
    # By their attributes, so that neither library is imported.
    if hasattr(graph, "is_multigraph"):
        return from_networkx(graph)
    if hasattr(graph, "node_stores"):
        return from_pyg(graph)
    raise InputError(
        "expected a Graph, a jraph.GraphsTuple, a PyG Data or a NetworkX graph, "
        f"not {type(graph).__name__}"
    )
