"""The two-layer GCN of Eq. 5 as pure functions."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph import fitting
from jaxpoison.graph.data import Graph
from jaxpoison.graph.task import Task

__all__ = ["Config", "Params", "Task", "fit", "fit_logits", "init", "logits"]


class Params(NamedTuple):
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


@dataclasses.dataclass(frozen=True)
class Config(fitting.Model):
    """A GCN and how it is trained. The defaults are the standard victim."""

    hidden: int = 16
    dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hidden >= 1, f"hidden must be at least 1, not {self.hidden}")
        require(0 <= self.dropout < 1, f"dropout must be in [0, 1), not {self.dropout}")

    def first_params(self, key: Array, task: Task) -> Params:
        return init(key, task, self.hidden)

    def passes(self, params: Params, task: Task, key: Array) -> fitting.Passes:
        # Dropout comes after the costly first layer, so validation shares that layer.
        hidden = _hidden_layer(params, task)
        noisy = fitting.dropout(key, hidden, self.dropout)
        return fitting.Passes(*(_output_layer(params, task, each) for each in (noisy, hidden)))

    def numbers(self, graph: Graph) -> int:
        nodes, features = graph.features.shape
        width = self.hidden + len(graph.classes)
        return 6 * self.hidden * features + width * (6 * nodes + graph.num_edges // 2)


def init(key: Array, task: Task, hidden: int) -> Params:
    """Glorot weights and zero biases."""
    first, second = jax.random.split(key)
    glorot = jax.nn.initializers.glorot_uniform()
    return Params(
        glorot(first, (hidden, task.features.shape[0]), jnp.float32),
        jnp.zeros(hidden, jnp.float32),
        glorot(second, (task.num_classes, hidden), jnp.float32),
        jnp.zeros(task.num_classes, jnp.float32),
    )


def _hidden_layer(params: Params, task: Task) -> Array:
    mixed = task.propagate(params.hidden_weights @ task.features)
    return jax.nn.relu(mixed + params.hidden_bias[:, None])


def _output_layer(params: Params, task: Task, hidden: Array) -> Array:
    return task.propagate(params.output_weights @ hidden) + params.output_bias[:, None]


def logits(params: Params, task: Task) -> Array:
    """`[classes, nodes]` scores, without dropout."""
    return _output_layer(params, task, _hidden_layer(params, task))


def fit(key: Array, task: Task, cfg: Config = Config()) -> Params:
    """Train from scratch and return the weights of the best validation epoch."""
    return fitting.fit(key, task, cfg)


def fit_logits(keys: Array, task: Task, cfg: Config = Config()) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained GCN for each key."""
    return fitting.fit_logits(keys, task, cfg)
