"""What a model may see of a graph, on the device."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison._utils.compiled import release_if_many
from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling, scaling_of
from jaxpoison.graph.ops.propagation import Adjacency, Edits
from jaxpoison.graph.ops.sparse import Matrix, features_to_device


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
