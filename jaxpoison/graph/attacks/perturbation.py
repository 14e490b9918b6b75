"""Poisons for a graph, and what an attack returns."""

import dataclasses
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison._utils.errors import require
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph, SparseRows


class Injection(struct.PyTreeNode):
    """Nodes to append to a graph of N nodes. They take the numbers from N up.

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
        """The poison of an attack of your own, from a dense or SciPy matrix and two lists."""
        rows = SparseRows.of(validation.matrix("features", features))
        edges = validation.integers("edges", edges) if len(edges) else np.zeros((0, 2), np.int64)
        require(edges.shape[1:] == (2,), f"edges must have shape [E, 2], not {edges.shape}")
        return cls(rows, validation.labels(labels, rows.shape[0]), np.sort(edges, axis=1)[:, ::-1])


def inject(graph: GraphLike, poison: Injection) -> Graph:
    """`graph` with `poison` appended as training nodes, but for those with a negative label."""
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
        steps: edges placed, over all episodes or starts.
        search_seconds: the time that they took, without compilation.
    """

    poison: Injection
    steps: int
    search_seconds: float

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.search_seconds
