"""APPNP (Gasteiger et al., 2019)."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison._utils.errors import require, require_counts
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes, dropout
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.sparse import product


@dataclasses.dataclass(frozen=True)
class APPNP(gcn.TwoLayers):
    """APPNP: an MLP whose scores go through personalised PageRank.

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.
        steps: power iterations; the APPNP paper's K.
        teleport: the chance of a restart; that paper's alpha.
    """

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
