"""`Graph`: an undirected, attributed graph with its split."""

import dataclasses
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import announce
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.origin import Origin, fresh_ids
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading


class SparseRows(struct.PyTreeNode):
    """A matrix in compressed sparse row form, as a pytree."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """Copy a dense or SciPy matrix."""
        rows = validation.canonical(matrix)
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
        idx_injected: the nodes that an attack added.
        origin: the names and the form in which it came, if it had any.
        drawn: the parts of the split, such as "idx_val", that were drawn rather than given.
    """

    edges: np.ndarray
    features: SparseRows
    labels: np.ndarray
    idx_train: np.ndarray
    idx_val: np.ndarray
    idx_test: np.ndarray
    idx_injected: np.ndarray
    origin: Origin | None = struct.field(pytree_node=False, default=None, compare=False, repr=False)
    drawn: tuple[str, ...] = struct.field(pytree_node=False, default=(), compare=False)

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
        **options: Any,
    ) -> Self:
        """Build a checked graph from dense or SciPy matrices.

        Args:
            adjacency: any non-zero off-diagonal entry is an undirected edge.
            features: a row for each node, or None to give each its own one-hot row.
            labels: whole numbers or text.
            idx_train, idx_val, idx_test: node numbers or boolean masks.
            seed: draws the missing parts of the split.
            options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as
                in `datasets.load`.

        Returns:
            The graph.
        """
        split = {"idx_train": idx_train, "idx_val": idx_val, "idx_test": idx_test}
        rest = {"split": split, "reading": Reading.of(**options)}
        return cls.of(RawGraph.of_matrices(adjacency, features, labels, **rest), seed)

    @classmethod
    def of(cls, raw_graph: RawGraph, seed: int) -> Self:
        """Tidy and check what a reader found, and say in one line how it was read."""
        fields, changes = raw_graph.tidied(seed)
        graph = cls(features=SparseRows.of(fields.pop("features")), **fields).checked()
        if raw_graph.subject is not None:
            announce(raw_graph.subject, changes)
        if graph.origin:
            return graph.replace(origin=dataclasses.replace(graph.origin, clean=graph))
        return graph

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_real(self) -> int:
        """The nodes that no attack added."""
        return self.num_nodes - len(self.idx_injected)

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    @property
    def featureless(self) -> bool:
        """Whether the features are one-hot rows that stand in for none."""
        return bool(self.origin and self.origin.featureless)

    @property
    def classes(self) -> np.ndarray:
        """The labels seen in training or validation, in the order of a model's outputs."""
        return np.unique(self.labels[np.concatenate([self.idx_train, self.idx_val])])

    @property
    def node_ids(self) -> list[Any]:
        """Each node's id in the data. Nodes added since get ids that clash with none."""
        ids = self.origin.ids if self.origin else range(self.num_nodes)
        require(len(ids) <= self.num_nodes, "nodes were removed, so set the graph's origin to None")
        return [*ids, *fresh_ids(ids, self.num_nodes - len(ids))]

    @property
    def label_names(self) -> list[Any]:
        """Each node's label as the data spelled it, or None."""
        names = self.origin.classes if self.origin else {}
        return [names.get(label, label) if label >= 0 else None for label in self.labels.tolist()]

    @property
    def source(self) -> Any:
        """What the reader kept for the writer, while the nodes that it read are as they were."""
        clean = self.origin and self.origin.clean
        if not (self.origin and clean) or self.num_nodes < clean.num_nodes:
            return None
        size, (ours, theirs) = clean.num_nodes, (self.features, clean.features)
        pairs = [
            (self.edges[: clean.num_edges], clean.edges),
            (self.num_edges - clean.num_edges, len(self.edges_from(size))),
            (self.labels[:size], clean.labels),
            (ours.indptr[: size + 1], theirs.indptr),
            (ours.indices[: len(theirs.data)], theirs.indices),
            (ours.data[: len(theirs.data)], theirs.data),
        ]
        return self.origin.source if all(np.array_equal(*pair) for pair in pairs) else None

    def adjacency(self) -> sp.csr_array:
        """The symmetric 0/1 adjacency matrix."""
        ends = np.concatenate([self.edges, self.edges[:, ::-1]]).astype(np.int32)
        ones = np.ones(len(ends), np.float32)
        return sp.csr_array((ones, (ends[:, 0], ends[:, 1])), (self.num_nodes,) * 2)

    def dense_features(self) -> np.ndarray:
        (rows, columns), each = self.features.shape, self.features.data.itemsize
        needs = {"use fewer features, or to_arrays": 2 * each * rows * columns}
        require_room("a dense copy of the features", needs, on_device=False)
        return self.features.to_scipy().toarray()

    def positions(self, nodes: np.ndarray) -> np.ndarray:
        """Where the labels of training or validation `nodes` stand in `classes`."""
        return np.searchsorted(self.classes, self.labels[nodes])

    def mask(self, part: str) -> np.ndarray:
        """One of the `idx_` fields, as a boolean for each node."""
        return np.isin(np.arange(self.num_nodes), getattr(self, part))

    def edges_from(self, first: int) -> np.ndarray:
        """The edges with an end at node `first` or later."""
        return self.edges[(self.edges[:, 0] >= first) | (self.edges[:, 1] >= first)]

    def checked(self, blind: bool = False) -> Self:
        """This graph as host arrays, or an `InputError`. JAX would clamp a bad index silently.

        A `blind` graph has no test labels.
        """
        features = validation.matrix(
            "features", validation.sparse_rows("features", **vars(self.features))
        )
        size = len(self.labels)
        require(features.shape[0] == size, f"features has {features.shape[0]} rows, not {size}")
        require(features.nnz, "features are all zero; leave them out to give each node its own")
        labels = validation.labels(self.labels, size)
        given = {"idx_train": self.idx_train, "idx_val": self.idx_val, "idx_test": self.idx_test}
        split = {name: validation.node_numbers(name, part, size) for name, part in given.items()}
        validation.split({k: v for k, v in split.items() if not blind or k != "idx_test"}, labels)
        return type(self)(
            edges=validation.edges(self.edges, size),
            features=SparseRows.of(features),
            labels=labels,
            idx_injected=validation.node_numbers("idx_injected", self.idx_injected, size),
            origin=self.origin,
            drawn=self.drawn,
            **split,
        )
