"""Poisons for a graph, and what an attack returns."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison._utils.errors import InputError, require
from jaxpoison.base import Perturbation
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph, SparseRows


class Injection(struct.PyTreeNode):
    """A `Perturbation` that appends nodes to a graph of N nodes. They take the numbers from N up.

    Attributes:
        features: `[injected, F]`.
        labels: `[injected]`, in the graph's own class numbers; -1 for no label.
        edges: `[edges, 2]`, each undirected edge once, an injected node first.
    """

    features: SparseRows
    labels: np.ndarray
    edges: np.ndarray

    @classmethod
    def create(cls, features: Any, labels: Any, edges: Any) -> Self:
        """Build the poison of an attack of your own.

        Args:
            features: a dense or SciPy matrix with a row for each new node.
            labels: a class number for each, or -1 for no label.
            edges: pairs of node numbers, each with a new node at one end at least.

        Returns:
            The checked poison.
        """
        rows = SparseRows.of(validation.matrix("features", features))
        edges = validation.integers("edges", edges) if len(edges) else np.zeros((0, 2), np.int64)
        require(edges.shape[1:] == (2,), f"edges must have shape [E, 2], not {edges.shape}")
        return cls(rows, validation.labels(labels, rows.shape[0]), np.sort(edges, axis=1)[:, ::-1])

    def apply(self, graph: GraphLike) -> Graph:
        return inject(graph, self)

    def touched(self, graph: Graph) -> np.ndarray:
        return np.arange(graph.num_nodes + len(self.labels)) >= graph.num_nodes

    def size(self) -> dict[str, float]:
        return {"nodes": len(self.labels), "edges": len(self.edges)}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class GraphPerturbation:
    """A `Perturbation` that may add nodes, add and remove edges, and change labels.

    Attributes:
        injection: nodes to append first, if any.
        added_edges, removed_edges: pairs of node numbers, in either order.
        labels: the new class number of training or validation nodes, by node number.

    Example:
        >>> edits = jaxpoison.GraphPerturbation(removed_edges=graph.edges[:10])
        >>> graph.num_edges - edits.apply(graph).num_edges
        10
    """

    injection: Injection | None = None
    added_edges: Any = ()
    removed_edges: Any = ()
    labels: Mapping[int, int] = dataclasses.field(default_factory=dict)

    def apply(self, graph: GraphLike) -> Graph:
        graph = as_graph(graph) if self.injection is None else inject(graph, self.injection)
        size, labels = graph.num_nodes, graph.labels.copy()
        added, removed = (_pairs(each, size) for each in (self.added_edges, self.removed_edges))
        old, new, gone = (
            np.sort(each, axis=1) @ [size, 1] for each in (graph.edges, added, removed)
        )
        for edge in added[np.isin(new, old)]:
            raise InputError(f"the graph already has the added edge {edge.tolist()}")
        for edge in removed[~np.isin(gone, old)]:
            raise InputError(f"the graph lacks the removed edge {edge.tolist()}")
        known, classes = {*graph.idx_train, *graph.idx_val}, graph.classes.tolist()
        for node, label in self.labels.items():
            require(node in known, f"labels must number training or validation nodes, not {node}")
            require(label in classes, f"the label {label} is not among the class numbers {classes}")
            labels[node] = label
        edges = np.concatenate([graph.edges[~np.isin(old, gone)], added])
        return graph.replace(edges=edges, labels=labels).checked()

    def touched(self, graph: Graph) -> np.ndarray:
        nodes = np.arange(graph.num_nodes + self.size()["nodes"])
        changed = np.r_[np.ravel(self.added_edges), np.ravel(self.removed_edges), [*self.labels]]
        return np.isin(nodes, changed) | (nodes >= graph.num_nodes)

    def size(self) -> dict[str, float]:
        size: Any = self.injection.size() if self.injection else {"nodes": 0, "edges": 0}
        size["edges"] += len(self.added_edges)
        return size | {"removed_edges": len(self.removed_edges), "labels": len(self.labels)}


def _pairs(edges: Any, size: int) -> np.ndarray:
    return validation.edges(edges if len(edges) else np.zeros((0, 2), int), size)


def perturbed(graph: Graph, poison: Any) -> Graph:
    """`graph` under a `Perturbation`; or else `poison` itself, checked as an edit of `graph`."""
    edited = as_graph(poison.apply(graph) if isinstance(poison, Perturbation) else poison)
    require(
        edited.num_nodes >= graph.num_nodes
        and np.array_equal(np.sort(edited.idx_test), np.sort(graph.idx_test))
        and np.array_equal(edited.labels[graph.idx_test], graph.labels[graph.idx_test]),
        "the poisoned graph must keep the clean one's node numbers, test nodes and test labels",
    )
    return edited.replace(idx_test=graph.idx_test)


def inject(graph: GraphLike, poison: Injection) -> Graph:
    """Append injected nodes to a graph. This is `poison.apply(graph)`.

    Args:
        graph: the clean graph.
        poison: the nodes. Those with a label join the training set.

    Returns:
        The poisoned graph, whose `idx_injected` lists the new nodes.
    """
    require(isinstance(poison, Injection), f"poison must be an Injection: {type(poison).__name__}")
    graph = graph if isinstance(graph, Graph) else as_graph(graph)
    size, edges = graph.num_nodes, np.asarray(poison.edges)
    added, real = size + np.arange(len(poison.labels)), graph.features.to_scipy()
    rows = poison.features.to_scipy()
    if graph.featureless:
        # Data without features has no place for any, so these nodes too get rows of their own.
        real = sp.eye_array(size, size + len(added), dtype=np.float32)
        rows = sp.eye_array(len(added), size + len(added), k=size, dtype=np.float32)
    require(
        rows.shape[1] == real.shape[1] and (edges[:, 0] >= size).all(),
        "the poison was made for another graph: its feature count or node numbers do not fit",
    )
    features = sp.vstack([real, rows])
    return graph.replace(
        edges=np.concatenate([graph.edges, edges]),
        features=SparseRows.of(features),
        labels=np.concatenate([graph.labels, poison.labels]),
        idx_train=np.concatenate([graph.idx_train, added[np.asarray(poison.labels) >= 0]]),
        idx_injected=np.concatenate([graph.idx_injected, added]),
    ).checked()


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackResult:
    """A poison, and what the search for it cost.

    Attributes:
        poison: an `Injection` from the built-in attacks; any `Perturbation` from your own.
        steps: edges placed, over all episodes or starts.
        search_seconds: the time that they took, without compilation.
    """

    poison: Any
    steps: int = 0
    search_seconds: float = 0.0

    @property
    def steps_per_second(self) -> float:
        """The search's rate, without compilation."""
        return self.steps and self.steps / self.search_seconds

    @property
    def budget(self) -> int:
        """The changes that `first` counts: an injection's edges."""
        return len(self.poison.edges)

    def first(self, graph: Graph, count: int) -> Any:
        """Cut the poison down to a smaller budget.

        Args:
            graph: the clean graph.
            count: how many of an injection's first edges to keep, with the nodes that they link.

        Returns:
            The smaller poison.
        """
        real, edges = graph.num_nodes, self.poison.edges[:count]
        kept = np.unique(edges[edges >= real])
        edges = np.where(edges >= real, real + np.searchsorted(kept, edges), edges)
        rows = SparseRows.of(self.poison.features.to_scipy()[kept - real])
        return Injection(rows, self.poison.labels[kept - real], edges)
