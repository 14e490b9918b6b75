"""What a model may see of a graph, on the device, and what its training can work out once."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison._utils.compiled import release_if_many
from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling, scaling_of
from jaxpoison.graph.ops.propagation import Adjacency, Edits
from jaxpoison.graph.ops.sparse import Matrix, features_to_device, product, to_device


class Task(struct.PyTreeNode):
    """A graph on the device, without its test labels. Labels are positions in `Graph.classes`.

    Attributes:
        adjacency: the adjacency matrix, with self-loops.
        edits: the edges that a search has added.
        features: `[features, nodes]`, rescaled if they need it.
        idx_train: the training nodes.
        train_labels: their labels.
        train_weights: their weights in the loss, which add up to 1; padding has none.
        idx_val: the validation nodes.
        val_labels: their labels.
        num_classes: the number of classes.
        extras: whatever else one kind of model needs of the graph, under that model's name.
        shortcuts: precomputed products, which any edit would make wrong.
    """

    adjacency: Adjacency
    edits: Edits
    features: Matrix
    idx_train: Array
    train_labels: Array
    train_weights: Array
    idx_val: Array
    val_labels: Array
    num_classes: int = struct.field(pytree_node=False)
    extras: Any = None
    shortcuts: Any = None

    @classmethod
    def of(cls, graph: Graph, scaling: Scaling | None = None) -> Self:
        """Put a graph on the device. GAT and some others need `model.task(graph)` instead.

        Args:
            graph: the graph.
            scaling: how to rescale the features; by default, as this graph's own call for.

        Returns:
            The task.
        """
        release_if_many()
        adjacency = Adjacency.of(graph.adjacency(), graph.num_real)
        rows = graph.features.to_scipy()
        rows = (scaling or scaling_of(rows)).of(rows)
        return cls(
            adjacency=adjacency,
            edits=adjacency.edits(),
            features=features_to_device(rows, graph.num_real),
            idx_train=jnp.asarray(graph.idx_train),
            train_labels=jnp.asarray(graph.positions(graph.idx_train)),
            train_weights=jnp.asarray(np.full(len(graph.idx_train), 1 / len(graph.idx_train), "f")),
            idx_val=jnp.asarray(graph.idx_val),
            val_labels=jnp.asarray(graph.positions(graph.idx_val)),
            num_classes=len(graph.classes),
        )

    def extra(self, model: str) -> Any:
        """Look up what one kind of model added to the task.

        Args:
            model: the model's name.

        Returns:
            Its entry in `extras`.
        """
        require(model in (self.extras or ()), f"a {model} needs its own task: model.task(graph)")
        return self.extras[model]

    def propagate(self, values: Array) -> Array:
        """Multiply by the normalised adjacency, D^-1/2 (A + I) D^-1/2.

        Args:
            values: `[channels, nodes]`.

        Returns:
            The product, of the same shape.
        """
        return self.adjacency.propagate(self.edits, values)


class Shortcuts(struct.PyTreeNode):
    """A model's last product with the graph, at the labelled nodes only; and perhaps its first.

    On a fixed graph they can be worked out once, and an epoch needs few nodes' scores.
    """

    to_train: Matrix
    to_val: Matrix
    mixed: Array | None  # `[features, nodes]` after one propagation, if they are dense
    model: str = struct.field(pytree_node=False)  # the name of the class that they are for

    @classmethod
    def of(cls, model: object, graph: Graph, rows: Any, mixed: np.ndarray | None = None) -> Self:
        """`rows` is a dense or SciPy matrix. It and `mixed` have a row for each node."""

        def at(nodes: np.ndarray) -> Matrix:
            if not sp.issparse(rows):
                return jnp.asarray(rows[nodes].T, jnp.float32)
            return to_device(rows[nodes].T, drawn=len(nodes) * rows.nnz / graph.num_nodes)

        first = None if mixed is None else jnp.asarray(mixed.T, jnp.float32)
        return cls(at(graph.idx_train), at(graph.idx_val), first, type(model).__name__)

    def at_train(self, values: Array) -> Array:
        return product(values, self.to_train)

    def at_val(self, values: Array, task: Task) -> Array:
        # Padding adds columns here, but no validation nodes.
        return (values @ self.to_val)[:, : len(task.idx_val)]


def propagated_rows(task: Task, step: sp.csr_array, hops: int = 1) -> np.ndarray | None:
    """`[nodes, features]` after `hops` steps along the edges, if that makes them no larger."""
    if not isinstance(task.features, Array):
        return None
    rows = np.ascontiguousarray(np.asarray(task.features).T)
    for _ in range(hops):
        rows = step @ rows
    return rows
