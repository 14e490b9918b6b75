"""The two-layer GCN of Eq. 5 as pure functions."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models import base
from jaxpoison.graph.models.shortcuts import Shortcuts, mixed_features, product
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.propagation import normalised


class Params(NamedTuple):
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


@dataclasses.dataclass(frozen=True)
class TwoLayers(base.Model):
    """A model with one hidden layer, and dropout on it."""

    hidden: int = 16
    dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hidden >= 1, f"hidden must be at least 1, not {self.hidden}")
        require(0 <= self.dropout < 1, f"dropout must be in [0, 1), not {self.dropout}")

    def first_params(self, key: Array, task: Task) -> Params:
        return init(key, task, self.hidden)

    def numbers(self, graph: Graph) -> int:
        nodes, features = graph.features.shape
        width = self.hidden + len(graph.classes)
        return 6 * self.hidden * features + width * (6 * nodes + graph.num_edges // 2)


@dataclasses.dataclass(frozen=True)
class Config(TwoLayers):
    """A GCN and how it is trained. The defaults are the standard victim."""

    def task(self, graph: Graph) -> Task:
        task, step = Task.of(graph), normalised(graph.adjacency()).astype(np.float32)
        return task.replace(shortcuts=Shortcuts.of(graph, step, mixed_features(task, step)))

    def passes(self, params: Params, task: Task, key: Array) -> base.Passes:
        # Dropout comes after the costly first layer, so validation shares that layer.
        hidden = _hidden_layer(params, task)
        both = base.dropout(key, hidden, self.dropout), hidden
        return base.Passes(*(_output_layer(params, task.propagate, each) for each in both))

    def labelled_passes(self, params: Params, task: Task, key: Array) -> base.Passes:
        if task.shortcuts is None:
            return super().labelled_passes(params, task, key)
        hidden, shortcuts = _hidden_layer(params, task), task.shortcuts
        return base.Passes(
            _output_layer(params, shortcuts.at_train, base.dropout(key, hidden, self.dropout)),
            _output_layer(params, lambda values: shortcuts.at_val(values, task), hidden),
        )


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
    if task.shortcuts is None or task.shortcuts.mixed is None:
        mixed = task.propagate(params.hidden_weights @ task.features)
    else:
        mixed = product(params.hidden_weights, task.shortcuts.mixed)
    return jax.nn.relu(mixed + params.hidden_bias[:, None])


def propagated(propagate: Callable[[Array], Array], weights: Array, values: Array) -> Array:
    """`propagate(weights @ values)`. It costs by the channel, so it takes the narrower side."""
    is_narrower = len(weights) <= len(values)
    return propagate(weights @ values) if is_narrower else weights @ propagate(values)


def _output_layer(params: Params, propagate: Callable[[Array], Array], hidden: Array) -> Array:
    return propagated(propagate, params.output_weights, hidden) + params.output_bias[:, None]


def logits(params: Params, task: Task) -> Array:
    """`[classes, nodes]` scores, without dropout."""
    return _output_layer(params, task.propagate, _hidden_layer(params, task))


def fit(key: Array, task: Task, cfg: Config = Config()) -> Params:
    """Train from scratch and return the weights of the best validation epoch."""
    return base.fit(key, task, cfg)


def fit_logits(keys: Array, task: Task, cfg: Config = Config()) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained GCN for each key."""
    return base.fit_logits(keys, task, cfg)
