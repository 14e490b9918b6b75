"""More victims, to see how far a poison carries: SGC, GraphSAGE, APPNP and an MLP."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from jaxpoison.errors import require, require_counts
from jaxpoison.graph import gcn
from jaxpoison.graph.data import Graph
from jaxpoison.graph.fitting import Model, Passes, dropout
from jaxpoison.graph.propagation import normalised
from jaxpoison.graph.scaling import levelled
from jaxpoison.graph.shortcuts import Shortcuts, dense_rows, mixed_features, product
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

    def task(self, graph: Graph) -> Task:
        task, step = Task.of(graph), normalised(graph.adjacency()).astype(np.float32)
        if (rows := dense_rows(task)) is None:
            return task
        for _ in range(self.hops):
            rows = step @ rows
        return task.replace(shortcuts=Shortcuts.of(graph, rows))

    def labelled_passes(self, params: Any, task: Task, key: Array) -> Passes:
        if task.shortcuts is None:
            return super().labelled_passes(params, task, key)
        both = task.shortcuts.at_train(params[0]), task.shortcuts.at_val(params[0], task)
        return Passes(*(scores + params[1] for scores in both))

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

    def task(self, graph: Graph) -> Task:
        return Task.of(graph).replace(
            shortcuts=Shortcuts.of(graph, levelled(graph.features.to_scipy()))
        )

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        return self._from(params, key, *[params.hidden_weights @ task.features] * 2)

    def labelled_passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        if task.shortcuts is None:
            return super().labelled_passes(params, task, key)
        weights, shortcuts = params.hidden_weights, task.shortcuts
        return self._from(params, key, shortcuts.at_train(weights), shortcuts.at_val(weights, task))

    def _from(self, params: gcn.Params, key: Array, *inputs: Array) -> Passes:
        noisy, clean = (jax.nn.relu(each + params.hidden_bias[:, None]) for each in inputs)
        both = dropout(key, noisy, self.dropout), clean
        return Passes(*(params.output_weights @ h + params.output_bias[:, None] for h in both))


@dataclasses.dataclass(frozen=True)
class APPNP(gcn.TwoLayers):
    """An MLP whose scores go through `steps` of personalised PageRank."""

    steps: int = 10
    teleport: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self, "steps")
        require(0 <= self.teleport <= 1, f"teleport must be from 0 to 1, not {self.teleport}")

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        def smoothed(first: Array) -> Array:
            def step(_: int, now: Array) -> Array:
                return (1 - self.teleport) * task.propagate(now) + self.teleport * first

            return jax.lax.fori_loop(0, self.steps, step, first)

        hidden = product(params.hidden_weights, task.features) + params.hidden_bias[:, None]
        both = dropout(key, jax.nn.relu(hidden), self.dropout), jax.nn.relu(hidden)
        # The bias is smoothed too, so it takes its place as the weight of a row of ones.
        weights = jnp.column_stack([params.output_weights, params.output_bias])
        rows = (jnp.pad(each, ((0, 1), (0, 0)), constant_values=1) for each in both)
        return Passes(*(gcn.propagated(smoothed, weights, each) for each in rows))


@dataclasses.dataclass(frozen=True)
class GraphSAGE(gcn.TwoLayers):
    """Two layers, each of a node's own row and its neighbours' mean."""

    def task(self, graph: Graph) -> Task:
        task, adjacency = Task.of(graph), graph.adjacency()
        mean = (sp.diags_array(1 / adjacency.sum(axis=1).clip(1)) @ adjacency).tocsr()
        return task.replace(shortcuts=Shortcuts.of(graph, mean, mixed_features(task, mean)))

    def first_params(self, key: Array, task: Task) -> Any:
        shapes = (self.hidden, task.features.shape[0]), (task.num_classes, self.hidden)
        return [
            (uniform(key, (2 * outputs, inputs), inputs), jnp.zeros((outputs, 1)))
            for key, (outputs, inputs) in zip(jax.random.split(key), shapes, strict=True)
        ]

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        hidden, mean = _sage_hidden(params[0], task), functools.partial(_mean, task)
        both = dropout(key, hidden, self.dropout), hidden
        return Passes(*(_sage_output(params[1], mean, each, slice(None)) for each in both))

    def labelled_passes(self, params: Any, task: Task, key: Array) -> Passes:
        if task.shortcuts is None:
            return super().labelled_passes(params, task, key)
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
