"""What a training on a fixed graph can work out once: an epoch needs few nodes' scores."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.sparse import Matrix, times_transposed, to_device


class Shortcuts(struct.PyTreeNode):
    """A model's last product with the graph, at the labelled nodes only; and perhaps its first."""

    to_train: Matrix
    to_val: Matrix
    mixed: Array | None  # `[features, nodes]` after one propagation, if they are dense
    model: str = struct.field(pytree_node=False)  # the name of the class that they are for

    @classmethod
    def of(cls, model: object, graph: Graph, rows: Any, mixed: Array | None = None) -> Self:
        """From a dense or SciPy matrix with a row for each node."""

        def at(nodes: np.ndarray) -> Matrix:
            if not sp.issparse(rows):
                return jnp.asarray(rows[nodes].T, jnp.float32)
            return to_device(rows[nodes].T, drawn=len(nodes) * rows.nnz / graph.num_nodes)

        return cls(at(graph.idx_train), at(graph.idx_val), mixed, type(model).__name__)

    def at_train(self, values: Array) -> Array:
        return product(values, self.to_train)

    def at_val(self, values: Array, task: Task) -> Array:
        # Padding adds columns here, but no validation nodes.
        return (values @ self.to_val)[:, : len(task.idx_val)]


def dense_rows(task: Task) -> np.ndarray | None:
    """`[nodes, features]` on the host, if a step along the edges would make them no larger."""
    return (
        np.ascontiguousarray(np.asarray(task.features).T)
        if isinstance(task.features, Array)
        else None
    )


def mixed_features(task: Task, step: sp.csr_array) -> Array | None:
    rows = dense_rows(task)
    return None if rows is None else jnp.asarray((step @ rows).T, jnp.float32)


def product(weights: Array, matrix: Matrix) -> Array:
    """`weights @ matrix`, with the faster form of its gradient."""
    return _dense_product(weights, matrix) if isinstance(matrix, Array) else weights @ matrix


@jax.custom_vjp
def _dense_product(weights: Array, matrix: Array) -> Array:
    return weights @ matrix


_dense_product.defvjp(
    lambda weights, matrix: (weights @ matrix, matrix),
    lambda matrix, grad: (times_transposed(grad, matrix), None),
)
