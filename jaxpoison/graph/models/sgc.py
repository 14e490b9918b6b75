"""SGC (Wu et al., 2019): a GCN without its hidden layer."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.rates import Rate
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Model, Passes, uniform
from jaxpoison.graph.models.task import Shortcuts, Task, propagated_rows
from jaxpoison.graph.ops.propagation import normalised


@dataclasses.dataclass(frozen=True, kw_only=True)
class SGC(Model):
    """SGC: softmax regression on propagated features.

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hops: how many times the features are propagated.
    """

    learning_rate: Rate = 0.2
    weight_decay: float = 5e-5
    epochs: int = 100
    hops: int = 2

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        task, step = Task.of(graph, scaling), normalised(graph.adjacency()).astype(np.float32)
        rows = propagated_rows(task, step, self.hops)
        return task if rows is None else task.replace(shortcuts=Shortcuts.of(self, graph, rows))

    def _shortcut_passes(self, params: Any, task: Task, key: Array) -> Passes:
        both = task.shortcuts.at_train(params[0]), task.shortcuts.at_val(params[0], task)
        return Passes(*(scores + params[1] for scores in both))

    def init(self, key: Array, task: Task) -> Any:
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
