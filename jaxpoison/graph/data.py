"""`Graph`: an undirected, attributed graph with its split."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison.errors import require
from jaxpoison.graph import checks
from jaxpoison.graph.split import complete_split


class SparseRows(struct.PyTreeNode):
    """A matrix in compressed sparse row form, as a pytree."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """Copy a dense or SciPy matrix."""
        rows = sp.csr_array(matrix, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return cls(rows.data, rows.indices, rows.indptr, rows.shape)

    def to_scipy(self) -> sp.csr_array:
        return sp.csr_array((self.data, self.indices, self.indptr), self.shape, copy=True)


class Graph(struct.PyTreeNode):
    """A node classification task. Build one with `Graph.create`.

    Attributes:
        edges: `[E, 2]`, each undirected edge once, without self-loops.
        features: `[N, F]`.
        labels: `[N]` class numbers; -1 marks an unlabelled node.
        idx_train, idx_val, idx_test: disjoint node numbers.
        idx_injected: the training nodes that an attack added.
    """

    edges: np.ndarray
    features: SparseRows
    labels: np.ndarray
    idx_train: np.ndarray
    idx_val: np.ndarray
    idx_test: np.ndarray
    idx_injected: np.ndarray

    @classmethod
    def create(
        cls,
        adjacency: Any,
        features: Any,
        labels: Any,
        *,
        idx_train: Any = None,
        idx_val: Any = None,
        idx_test: Any = None,
        seed: int = 0,
    ) -> Self:
        """Build a checked graph from dense or SciPy matrices.

        Any non-zero off-diagonal entry of `adjacency` is an undirected edge. With
        `features=None` every node gets its own one-hot row. Each part of the split is node
        numbers or a boolean mask; missing parts are drawn with `seed`, as 10/10/80.
        """
        adjacency = checks.matrix("adjacency", adjacency)
        size = adjacency.shape[0]
        require(adjacency.shape[1] == size, f"adjacency must be square, not {adjacency.shape}")
        linked = adjacency != 0
        upper = sp.triu(linked + linked.T, k=1, format="csr").sorted_indices()
        if features is None:
            features = sp.eye_array(size, dtype=np.float32)
        labels = checks.labels(labels, size)
        given = {"idx_train": idx_train, "idx_val": idx_val, "idx_test": idx_test}
        split = {k: checks.node_numbers(k, v, size) for k, v in given.items() if v is not None}
        graph = cls(
            edges=np.stack(upper.nonzero(), axis=1).astype(np.int64),
            features=SparseRows.of(checks.matrix("features", features)),
            labels=labels,
            idx_injected=np.zeros(0, np.int64),
            **complete_split(labels, split, seed),
        )
        return graph.checked()

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    @property
    def classes(self) -> np.ndarray:
        """The labels seen in training or validation, in the order of a model's outputs."""
        return np.unique(self.labels[np.concatenate([self.idx_train, self.idx_val])])

    def adjacency(self) -> sp.csr_array:
        """The symmetric 0/1 adjacency matrix."""
        ends = np.concatenate([self.edges, self.edges[:, ::-1]]).astype(np.int32)
        ones = np.ones(len(ends), np.float32)
        return sp.csr_array((ones, (ends[:, 0], ends[:, 1])), (self.num_nodes,) * 2)

    def checked(self) -> Self:
        """This graph as host arrays, or an `InputError`. JAX would clamp a bad index silently."""
        features = checks.matrix("features", checks.sparse_rows("features", **vars(self.features)))
        size = len(self.labels)
        require(features.shape[0] == size, f"features has {features.shape[0]} rows, not {size}")
        require(features.nnz, "features are all zero; leave them out to give each node its own")
        labels = checks.labels(self.labels, size)
        given = {"idx_train": self.idx_train, "idx_val": self.idx_val, "idx_test": self.idx_test}
        split = {name: checks.node_numbers(name, part, size) for name, part in given.items()}
        checks.split(split, labels)
        return type(self)(
            edges=checks.edges(self.edges, size),
            features=SparseRows.of(features),
            labels=labels,
            idx_injected=checks.node_numbers("idx_injected", self.idx_injected, size),
            **split,
        )
