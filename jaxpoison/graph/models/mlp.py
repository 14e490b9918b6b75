"""A classifier that reads only the features."""

import dataclasses

import jax
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling, scaling_of
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes, dropout
from jaxpoison.graph.models.task import Shortcuts, Task


@dataclasses.dataclass(frozen=True)
class MLP(gcn.TwoLayers):
    """Two layers that ignore the edges: the baseline that a graph model should beat.

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.
    """

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        rows = graph.features.to_scipy()
        scaling = scaling or scaling_of(rows)
        shortcuts = Shortcuts.of(self, graph, scaling.of(rows))
        return Task.of(graph, scaling).replace(shortcuts=shortcuts)

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        return self._from(params, key, *[params.hidden_weights @ task.features] * 2)

    def _shortcut_passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        weights, shortcuts = params.hidden_weights, task.shortcuts
        return self._from(params, key, shortcuts.at_train(weights), shortcuts.at_val(weights, task))

    def _from(self, params: gcn.Params, key: Array, *inputs: Array) -> Passes:
        noisy, clean = (jax.nn.relu(each + params.hidden_bias[:, None]) for each in inputs)
        both = dropout(key, noisy, self.dropout), clean
        return Passes(*(params.output_weights @ h + params.output_bias[:, None] for h in both))
