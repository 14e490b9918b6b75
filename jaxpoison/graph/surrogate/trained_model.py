"""A trained JAX model inside a search at test time: its own scores, and its own gradient."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.models.trained import TrainedClassifier, trained_task
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.objective import Objective

TOLERANCE = 0.02  # of the scores' spread; an accelerator rounds its products


class TrainedModel(struct.PyTreeNode):
    params: Any
    task: Task
    spread: Array  # of its scores, which are given in this unit
    model: Model = struct.field(pytree_node=False)

    @classmethod
    def of(cls, trained: Any, graph: Graph, spread: float) -> Self | None:
        """None for a model that weights on edges cannot stand in for, such as one of medians."""
        if not isinstance(trained, TrainedClassifier):
            return None
        task = trained_task(trained, graph).replace(shortcuts=None)
        own = cls(trained.params, task, jnp.float32(spread), trained.model)
        if type(trained.model) is gcn.Config:
            return own
        removed, wanted = graph.edges[::2], trained.scores(graph.replace(edges=graph.edges[1::2])).T
        found = jax.jit(cls.logits)(own, jnp.asarray(removed), -jnp.ones(len(removed)))
        return own if np.abs(found - wanted / spread).max() <= TOLERANCE else None

    def scores(self, edits: Edits) -> Array:
        """`[classes, nodes]`, centred as the surrogate's are."""
        scores = self.logits(edits.edges, _weights(edits))
        return scores - scores.mean(axis=0, keepdims=True)

    def logits(self, pairs: Array, weights: Array) -> Array:
        """`[classes, nodes]`, with each of `weights` added to the adjacency at its pair."""
        edits = self.task.adjacency.edits(pairs, weights)
        return self.model.logits(self.params, self.task.replace(edits=edits)) / self.spread

    def gains(
        self, edits: Edits, pairs: Array, removes: Array, aim: Objective, temperature: Array
    ) -> Array:
        """From flipping each of the `[flips, 2]` `pairs`, on the graph with `edits`.

        It is the objective's gradient, rescaled for a whole edge as a GCN's degrees would be.
        """

        def errors(weights: Array) -> Array:
            both = jnp.concatenate([edits.edges, pairs]), jnp.r_[_weights(edits), weights]
            return aim.soft_errors(self.logits(*both) / temperature)

        degrees, steps = edits.degree[pairs], 1 - 2 * removes
        whole = jnp.sqrt(degrees / (degrees + steps[:, None])).prod(axis=1)
        return steps * whole * jax.grad(errors)(jnp.zeros(len(pairs)))


def _weights(edits: Edits) -> Array:
    return jnp.ones(len(edits.edges)) if edits.weights is None else edits.weights
