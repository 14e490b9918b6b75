"""`Graph`: an undirected, attributed graph with its split."""

import dataclasses
import itertools
import numbers
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from flax import struct

from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import announce
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.raw import Origin, RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import PARTS

WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


class SparseRows(struct.PyTreeNode):
    """A matrix in compressed sparse row form, as a pytree.

    Attributes:
        data: the non-zero values, row by row.
        indices: the column of each value.
        indptr: where each row starts in `data`, and where the last one ends.
        shape: the numbers of rows and columns.
    """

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
        features: `[N, F]`, as sparse rows; see `dense_features`.
        labels: `[N]` class numbers; -1 marks an unlabelled node.
        idx_train: the numbers of the training nodes.
        idx_val: those of the validation nodes.
        idx_test: those of the test nodes. No node is in two parts.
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

    def __repr__(self) -> str:
        return f"Graph({self.num_nodes:,} nodes, {self.num_edges:,} edges)"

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
            idx_train: the training nodes, as node numbers or a boolean mask.
            idx_val: the validation nodes, likewise.
            idx_test: the test nodes, likewise.
            seed: draws the missing parts of the split.
            options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as
                in `datasets.load`.

        Returns:
            The graph.

        Example:
            >>> import numpy as np
            >>> ring = np.roll(np.eye(20), 1, axis=1)
            >>> small = jaxpoison.Graph.create(ring, None, ["cat", "dog"] * 10)
            >>> small.num_edges, small.label_names[:2], len(small.idx_test)
            (20, ['cat', 'dog'], 16)
        """
        split = {"idx_train": idx_train, "idx_val": idx_val, "idx_test": idx_test}
        rest = {"split": split, "reading": Reading(**options)}
        return cls.of(RawGraph.of_matrices(adjacency, features, labels, **rest), seed)

    @classmethod
    def of(cls, raw_graph: RawGraph, seed: int) -> Self:
        """Tidy and check what a reader found, and log one line on how it was read.

        Args:
            raw_graph: the graph as a reader or a converter found it.
            seed: draws the missing parts of the split.

        Returns:
            The checked graph.
        """
        fields, changes = raw_graph.tidied(seed)
        graph = cls(features=SparseRows.of(fields.pop("features")), **fields).checked()
        if raw_graph.subject is not None:
            announce(raw_graph.subject, changes)
        if graph.origin:
            return graph.replace(origin=dataclasses.replace(graph.origin, clean=graph))
        return graph

    @property
    def num_nodes(self) -> int:
        """The number of nodes, injected ones included."""
        return len(self.labels)

    @property
    def num_real(self) -> int:
        """The number of nodes that no attack added."""
        return self.num_nodes - len(self.idx_injected)

    @property
    def num_edges(self) -> int:
        """The number of undirected edges."""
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
        return [*ids, *_fresh_ids(ids, self.num_nodes - len(ids))]

    @property
    def label_names(self) -> list[Any]:
        """Each node's label as the data spelled it, or None."""
        names = self.origin.classes if self.origin else {}
        return [names.get(label, label) if label >= 0 else None for label in self.labels.tolist()]

    @property
    def source(self) -> Any:
        """What the reader kept so that the graph can be written back in the same form.

        It is None once a node that was read has been removed, or its features have changed.
        """
        if not (self.origin and self.origin.clean):
            return None
        ours, read = self.features, self.origin.clean.features
        pairs = (ours.indptr, read.indptr), (ours.indices, read.indices), (ours.data, read.data)
        is_kept = all(np.array_equal(now[: len(before)], before) for now, before in pairs)
        return self.origin.source if is_kept else None

    def adjacency(self) -> sp.csr_array:
        """Build the adjacency matrix.

        Returns:
            A symmetric `[N, N]` SciPy matrix of zeros and ones.
        """
        ends = np.concatenate([self.edges, self.edges[:, ::-1]]).astype(np.int32)
        ones = np.ones(len(ends), np.float32)
        return sp.csr_array((ones, (ends[:, 0], ends[:, 1])), (self.num_nodes,) * 2)

    def dense_features(self) -> np.ndarray:
        """Copy the features into a dense array.

        Returns:
            `[N, F]`. If that would not fit in memory, an `InputError` is raised instead.
        """
        (rows, columns), each = self.features.shape, self.features.data.itemsize
        needs = {"use fewer features, or to_arrays": 2 * each * rows * columns}
        require_room("a dense copy of the features", needs, on_device=False)
        return self.features.to_scipy().toarray()

    def positions(self, nodes: np.ndarray) -> np.ndarray:
        """Give labels as the numbers of a model's outputs.

        Args:
            nodes: the numbers of training or validation nodes.

        Returns:
            For each node, where its label stands in `classes`.
        """
        return np.searchsorted(self.classes, self.labels[nodes])

    def mask(self, part: str) -> np.ndarray:
        """Give a set of nodes as a mask.

        Args:
            part: "idx_train", "idx_val", "idx_test" or "idx_injected".

        Returns:
            A boolean for each node.
        """
        return np.isin(np.arange(self.num_nodes), getattr(self, part))

    def edges_from(self, first: int) -> np.ndarray:
        """Select the edges of the last nodes, such as the injected ones.

        Args:
            first: a node number.

        Returns:
            The rows of `edges` with an end at node `first` or later.
        """
        return self.edges[(self.edges[:, 0] >= first) | (self.edges[:, 1] >= first)]

    def checked(self, blind: bool = False) -> Self:
        """Check every index and value on the host, since JAX would clamp a bad index silently.

        Args:
            blind: allow test nodes without labels, as in the graph that an attacker sees.

        Returns:
            This graph, as NumPy arrays. A fault raises an `InputError` that names it.
        """
        rows: Any = self.features  # `replace` may have been given a dense or SciPy matrix
        if isinstance(rows, SparseRows):
            rows = validation.sparse_rows("features", **vars(rows))
        features, size = validation.matrix("features", rows), self.num_nodes
        require(features.shape[0] == size, f"features has {features.shape[0]} rows, not {size}")
        require(features.nnz, "features are all zero; leave them out to give each node its own")
        labels = validation.labels(self.labels, size)
        split = {part: validation.node_numbers(part, getattr(self, part), size) for part in PARTS}
        validation.split({k: v for k, v in split.items() if not blind or k != "idx_test"}, labels)
        return self.replace(
            edges=validation.edges(self.edges, size),
            features=SparseRows.of(features),
            labels=labels,
            idx_injected=validation.node_numbers("idx_injected", self.idx_injected, size),
            **split,
        )


def _fresh_ids(ids: Sequence[Any], count: int) -> list[Any]:
    """`count` ids that are none of `ids`. Numbers go on from the largest, as numbers or text."""
    if not count:
        return []
    if all(isinstance(each, numbers.Integral) for each in ids):
        return list(itertools.islice(itertools.count(int(max(ids)) + 1), count))
    if all(isinstance(each, str) and WHOLE_NUMBER.fullmatch(each) for each in ids):
        return [*map(str, _fresh_ids([max(int(each.partition(".")[0]) for each in ids)], count))]
    # Some databases and spreadsheets ignore case.
    taken = {str(each).casefold() for each in ids}
    names = (f"injected_{number}" for number in itertools.count())
    return list(itertools.islice((name for name in names if name not in taken), count))
