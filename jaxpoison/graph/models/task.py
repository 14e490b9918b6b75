"""What a model may see of a graph, on the device."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison._utils.compiled import release_if_many
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import standardise
from jaxpoison.graph.ops.propagation import Adjacency, Edits
from jaxpoison.graph.ops.sparse import Matrix, features_to_device


class Task(struct.PyTreeNode):
    """A graph without its test labels. Labels are positions in `Graph.classes`."""

    adjacency: Adjacency
    edits: Edits
    features: Matrix  # [features, nodes]
    idx_train: Array
    train_labels: Array
    train_weights: Array  # they add up to 1; padding has none
    idx_val: Array
    val_labels: Array
    num_classes: int = struct.field(pytree_node=False)
    extras: Any = None  # whatever else one kind of model needs of the graph
    shortcuts: Any = None  # products worked out beforehand, which any edit would make wrong

    @classmethod
    def of(cls, graph: Graph) -> Self:
        release_if_many()
        adjacency = Adjacency.of(graph.adjacency(), graph.num_real)
        rows = standardise(graph.features.to_scipy())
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

    def propagate(self, values: Array) -> Array:
        return self.adjacency.propagate(self.edits, values)
