"""Graphs from and to jraph, PyTorch Geometric and plain arrays. Only `to_pyg` imports PyTorch."""

from collections.abc import Mapping
from typing import Any

import jraph
import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.errors import InputError, require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.labels import MISSING, UNKNOWN
from jaxpoison.graph.data.networkx import from_networkx
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import ONLY_BLANKS, Reading
from jaxpoison.graph.data.split import MASKS, PARTS
from jaxpoison.graph.data.validation import in_range, on_host

GraphLike = Any  # a Graph, a jraph.GraphsTuple, a PyG Data or a NetworkX graph
PYG_EDGES = ("edge_index", "adj_t", "adj")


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
    senders = in_range("senders", graph.senders, size)
    receivers = in_range("receivers", graph.receivers, size)
    require(senders.shape == receivers.shape, "senders and receivers differ in length")
    others = {name: each for name, each in nodes.items() if name not in ("labels", "features")}
    others |= graph.globals if isinstance(graph.globals, Mapping) else {}
    others |= {} if graph.edges is None else {"edges": None}
    raw_graph = RawGraph(
        size=size,
        ends=(senders, receivers),
        features=nodes.get("features"),
        labels=nodes["labels"],
        reading=Reading(**options),
        roles={"label": ["labels"]},
    )
    return Graph.of(raw_graph.with_split_in(others, seed), seed)


def to_jraph(graph: Graph) -> jraph.GraphsTuple:
    """Convert a graph to the form that `from_jraph` reads.

    Args:
        graph: the graph, poisoned or not.

    Returns:
        A `GraphsTuple` with both directions of each edge. Its `nodes` is a dict of dense
        `features`, `labels`, `train_mask`, `val_mask` and `test_mask`.
    """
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


def from_pyg(data: Any, seed: int = 0, **options: Any) -> Graph:
    """Read a homogeneous PyG `Data`.

    Args:
        data: has `edge_index` or `adj_t`, `y` and, optionally, `x`, `edge_weight` and a split, as
            masks or node numbers under any usual names.
        seed: draws the missing parts of the split, and picks among masks that hold several.
        options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as in
            `datasets.load`.

    Returns:
        The checked graph.
    """
    require(
        hasattr(data, "node_stores") and not hasattr(data, "node_types"),
        f"expected one homogeneous PyG Data, such as dataset[0], not {type(data).__name__}",
    )
    fields = data.to_dict()
    name = next((name for name in PYG_EDGES if name in fields), PYG_EDGES[0])
    for each in (name, "y"):
        require(each in fields, f"the PyG Data has no {each}")
    labels, features, edges, weights, injected = (
        on_host(fields.pop(each, None)) for each in ("y", "x", name, "edge_weight", "injected_mask")
    )
    size = len(labels) if features is None else features.shape[0]
    if hasattr(edges, "to_scipy"):  # torch_sparse's SparseTensor
        edges = edges.to_scipy(layout="coo")
    if sp.issparse(edges) or name != PYG_EDGES[0]:
        entries = sp.coo_array(edges)
        edges, weights = entries.coords, entries.data
    require(
        np.ndim(edges) == 2 and len(edges) == 2,
        f"edge_index must have shape [2, E], not {list(np.shape(edges))}; transpose it",
    )
    fields.pop("num_nodes", None)
    raw_graph = RawGraph(
        size=size,
        ends=tuple(edges),
        weights=weights,
        features=features,
        labels=labels,
        injected=() if injected is None else injected,
        ids=range(size),
        reading=Reading(**options),
        roles={"label": ["y"]},
    )
    return Graph.of(raw_graph.with_split_in(fields, seed), seed)


def to_pyg(graph: Graph) -> Any:
    """Convert a graph to PyTorch Geometric.

    Args:
        graph: the graph, poisoned or not.

    Returns:
        A `Data` with `x`, `y`, both directions of each edge, the split's three masks and
        `injected_mask`.
    """
    import torch
    from torch_geometric.data import Data

    masks = MASKS | {"idx_injected": "injected_mask"}
    return Data(
        x=torch.tensor(graph.dense_features(), dtype=torch.float32),
        y=torch.tensor(graph.labels),
        edge_index=torch.tensor(np.stack(graph.adjacency().nonzero()), dtype=torch.long),
        **{mask: torch.tensor(graph.mask(part)) for part, mask in masks.items()},
    )


def to_arrays(graph: Graph) -> dict[str, Any]:
    """Convert a graph to plain arrays.

    Args:
        graph: the graph, poisoned or not.

    Returns:
        The keyword arguments of `Graph.create`, with SciPy matrices for `adjacency` and `features`.
    """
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
