"""The two-layer GCN of the NIPA paper's Eq. 5, as pure functions."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import base, train
from jaxpoison.graph.models.task import Shortcuts, Task, propagated_rows
from jaxpoison.graph.ops.propagation import normalised
from jaxpoison.graph.ops.sparse import product


class Params(NamedTuple):
    """The weights of a two-layer model.

    Attributes:
        hidden_weights: `[hidden, features]`.
        hidden_bias: `[hidden]`.
        output_weights: `[classes, hidden]`.
        output_bias: `[classes]`.
    """

    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


@dataclasses.dataclass(frozen=True)
class TwoLayers(base.Model):
    """A model with one hidden layer, and dropout on it.

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.
    """

    hidden: int = 16
    dropout: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.hidden >= 1, f"hidden must be at least 1, not {self.hidden}")
        require(0 <= self.dropout < 1, f"dropout must be in [0, 1), not {self.dropout}")

    def init(self, key: Array, task: Task) -> Params:
        return init(key, task, self.hidden)

    def numbers(self, graph: Graph) -> int:
        nodes, features = graph.features.shape
        width = self.hidden + len(graph.classes)
        return 6 * self.hidden * features + width * (6 * nodes + graph.num_edges // 2)

    def _outputs(self, key: Array, hidden: Array, layer: Callable[[Array], Array]) -> base.Passes:
        """Dropout comes after the costly first layer, so validation shares that layer."""
        return base.Passes(layer(base.dropout(key, hidden, self.dropout)), layer(hidden))


@dataclasses.dataclass(frozen=True)
class Config(TwoLayers):
    """A GCN and how it is trained. The defaults are Kipf and Welling's (2017).

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.

    Example:
        >>> model = jaxpoison.models.GCN(epochs=20)
        >>> task = model.task(graph)
        >>> params = jax.vmap(model.fit, (0, None))(jax.random.split(key, 2), task)
        >>> jax.vmap(model.apply, (0, None))(params, task).shape
        (2, 300, 3)
    """

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        task, step = Task.of(graph, scaling), normalised(graph.adjacency()).astype(np.float32)
        return task.replace(shortcuts=Shortcuts.of(self, graph, step, propagated_rows(task, step)))

    def passes(self, params: Params, task: Task, key: Array) -> base.Passes:
        hidden = _hidden_layer(params, task)
        return self._outputs(key, hidden, lambda each: _output_layer(params, task.propagate, each))

    def _shortcut_passes(self, params: Params, task: Task, key: Array) -> base.Passes:
        hidden, shortcuts = _hidden_layer(params, task), task.shortcuts
        return base.Passes(
            _output_layer(params, shortcuts.at_train, base.dropout(key, hidden, self.dropout)),
            _output_layer(params, lambda values: shortcuts.at_val(values, task), hidden),
        )


def init(key: Array, task: Task, hidden: int) -> Params:
    """Draw a GCN's first weights.

    Args:
        key: a random key.
        task: the graph, which sets the shapes.
        hidden: the width of the hidden layer.

    Returns:
        Glorot weights and zero biases.
    """
    first, second = jax.random.split(key)
    return Params(
        base.glorot(first, (hidden, task.features.shape[0])),
        jnp.zeros(hidden, jnp.float32),
        base.glorot(second, (task.num_classes, hidden)),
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
    """Score every node with a GCN, without dropout.

    Args:
        params: from `init` or `fit`.
        task: the graph.

    Returns:
        `[classes, nodes]` logits, in the order of `Graph.classes`.
    """
    return _output_layer(params, task.propagate, _hidden_layer(params, task))


def fit(key: Array, task: Task, cfg: base.Model = Config()) -> Any:
    """Train from scratch, as `cfg.fit(key, task)` does. It is pure, and vmaps over keys.

    Args:
        key: a random key.
        task: `cfg.task(graph)` or, for a GCN, `Task.of(graph)`.
        cfg: the GCN's settings, or any other node classifier.

    Returns:
        The weights of the best validation epoch.
    """
    return cfg.fit(key, task)


def fit_logits(keys: Array, task: Task, cfg: base.Model = Config()) -> Array:
    """Train one model for each key, spread over the devices.

    Args:
        keys: `[seeds]` random keys.
        task: as in `fit`.
        cfg: as in `fit`.

    Returns:
        `[seeds, classes, nodes]` logits.
    """
    return train.fit_logits(keys, task, cfg)
