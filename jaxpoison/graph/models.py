"""More victims, to see how far a poison carries: SGC, GraphSAGE, APPNP and an MLP."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.errors import require, require_counts
from jaxpoison.graph import gcn
from jaxpoison.graph.data import Graph
from jaxpoison.graph.fitting import Model, Passes, dropout
from jaxpoison.graph.task import Task


def uniform(key: Array, shape: tuple[int, ...], inputs: int) -> Array:
    """A linear layer's usual first values."""
    return jax.random.uniform(key, shape, jnp.float32, -(inputs**-0.5), inputs**-0.5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SGC(Model):
    """Softmax regression on features propagated `hops` times."""

    learning_rate: float = 0.2
    weight_decay: float = 5e-5
    epochs: int = 100
    hops: int = 2

    def first_params(self, key: Array, task: Task) -> Any:
        shape = task.num_classes, task.features.shape[0]
        return uniform(key, shape, shape[1]), jnp.zeros((task.num_classes, 1))

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        # The weights come first, since there are far fewer classes than features.
        scores = params[0] @ task.features
        for _ in range(self.hops):
            scores = task.propagate(scores)
        return Passes(scores + params[1], scores + params[1])

    def numbers(self, graph: Graph) -> int:
        return gcn.Config(hidden=len(graph.classes)).numbers(graph)


@dataclasses.dataclass(frozen=True)
class MLP(gcn.TwoLayers):
    """Two layers that ignore the edges: the floor that a graph model should beat."""

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        hidden = jax.nn.relu(params.hidden_weights @ task.features + params.hidden_bias[:, None])
        both = dropout(key, hidden, self.dropout), hidden
        bias = params.output_bias[:, None]
        return Passes(*(self.smoothed(task, params.output_weights @ each + bias) for each in both))

    def smoothed(self, task: Task, scores: Array) -> Array:
        return scores


@dataclasses.dataclass(frozen=True)
class APPNP(MLP):
    """An MLP whose scores go through `steps` of personalised PageRank."""

    steps: int = 10
    teleport: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self, "steps")
        require(0 <= self.teleport <= 1, f"teleport must be from 0 to 1, not {self.teleport}")

    def smoothed(self, task: Task, scores: Array) -> Array:
        def step(_: int, now: Array) -> Array:
            return (1 - self.teleport) * task.propagate(now) + self.teleport * scores

        return jax.lax.fori_loop(0, self.steps, step, scores)


@dataclasses.dataclass(frozen=True)
class GraphSAGE(gcn.TwoLayers):
    """Two layers, each of a node's own row and its neighbours' mean."""

    def first_params(self, key: Array, task: Task) -> Any:
        shapes = (self.hidden, task.features.shape[0]), (task.num_classes, self.hidden)
        return [
            (uniform(key, (2 * outputs, inputs), inputs), jnp.zeros((outputs, 1)))
            for key, (outputs, inputs) in zip(jax.random.split(key), shapes, strict=True)
        ]

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        def layer(number: int, values: Any) -> Array:
            weights, bias = params[number]
            own, sent = jnp.split(weights @ values, 2)
            others = task.adjacency.neighbour_sum(task.edits, sent) - sent
            return own + others / jnp.maximum(task.edits.degree - 1, 1)[None] + bias

        hidden = jax.nn.relu(layer(0, task.features))
        both = dropout(key, hidden, self.dropout), hidden
        return Passes(*(layer(1, each) for each in both))

    def numbers(self, graph: Graph) -> int:
        return 2 * super().numbers(graph)
