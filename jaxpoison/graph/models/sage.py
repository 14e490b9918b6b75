"""GraphSAGE with the mean aggregator (Hamilton et al., 2017)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import scipy.sparse as sp
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes, dropout, uniform
from jaxpoison.graph.models.task import Shortcuts, Task, propagated_rows
from jaxpoison.graph.ops.sparse import product


@dataclasses.dataclass(frozen=True)
class GraphSAGE(gcn.TwoLayers):
    """GraphSAGE: two layers, each of a node's own row and its neighbours' mean.

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.
    """

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        task, adjacency = Task.of(graph, scaling), graph.adjacency()
        mean = (sp.diags_array(1 / adjacency.sum(axis=1).clip(1)) @ adjacency).tocsr()
        return task.replace(shortcuts=Shortcuts.of(self, graph, mean, propagated_rows(task, mean)))

    def init(self, key: Array, task: Task) -> Any:
        shapes = (self.hidden, task.features.shape[0]), (task.num_classes, self.hidden)
        return [
            (uniform(key, (2 * outputs, inputs), inputs), jnp.zeros((outputs, 1)))
            for key, (outputs, inputs) in zip(jax.random.split(key), shapes, strict=True)
        ]

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        hidden, mean = _sage_hidden(params[0], task), functools.partial(_mean, task)
        return self._outputs(key, hidden, lambda h: _sage_output(params[1], mean, h, slice(None)))

    def _shortcut_passes(self, params: Any, task: Task, key: Array) -> Passes:
        hidden, at_val = _sage_hidden(params[0], task), lambda x: task.shortcuts.at_val(x, task)
        noisy = dropout(key, hidden, self.dropout)
        return Passes(
            _sage_output(params[1], task.shortcuts.at_train, noisy, task.idx_train),
            _sage_output(params[1], at_val, hidden, task.idx_val),
        )

    def numbers(self, graph: Graph) -> int:
        return 2 * super().numbers(graph)


def _mean(task: Task, values: Array) -> Array:
    others = task.adjacency.neighbour_sum(task.edits, values) - values
    return others / jnp.maximum(task.edits.degree - 1, 1)[None]


def _sage_hidden(layer: tuple[Array, Array], task: Task) -> Array:
    weights, bias = layer
    if task.shortcuts is None or task.shortcuts.mixed is None:
        own, sent = jnp.split(weights @ task.features, 2)
        return jax.nn.relu(own + _mean(task, sent) + bias)
    own, sent = jnp.split(weights, 2)
    return jax.nn.relu(product(own, task.features) + product(sent, task.shortcuts.mixed) + bias)


def _sage_output(layer: tuple[Array, Array], mean: Callable, hidden: Array, nodes: Any) -> Array:
    own, sent = jnp.split(layer[0], 2)
    return own @ hidden[:, nodes] + gcn.propagated(mean, sent, hidden) + layer[1]
