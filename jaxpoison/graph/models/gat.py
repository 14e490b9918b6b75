"""The graph attention network (Veličković et al., 2018)."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison._utils.errors import require_counts
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes, dropout
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.propagation import Arcs

SLOPE = 0.2  # of the leaky ReLU, as in the paper
MOST_LOGIT = 30.0  # keeps sums of exponentials finite in single precision


@dataclasses.dataclass(frozen=True)
class GAT(gcn.TwoLayers):
    """A graph attention network of two layers (Veličković et al., 2018).

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
        hidden: the width of the hidden layer.
        dropout: the dropout rate on that layer.
        heads: attention heads in the first layer, which share its `hidden` units.
    """

    reads_edits: ClassVar[bool] = False
    hidden: int = 32
    heads: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self, "heads")

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        return Task.of(graph, scaling).replace(extras={"GAT": Arcs.of(graph)})

    def init(self, key: Array, task: Task) -> Any:
        keys, glorot = jax.random.split(key, 3), jax.nn.initializers.glorot_uniform(batch_axis=0)
        width = -(-self.hidden // self.heads)
        shapes = (2, self.heads, width), (2, 1, task.num_classes)
        return gcn.init(keys[0], task, self.heads * width), [*map(glorot, keys[1:], shapes)]

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        arcs, (weights, (first, second)) = task.extra("GAT").edited(task.edits), params
        mixed = _attend(arcs, first, weights.hidden_weights @ task.features)
        hidden = jax.nn.elu(mixed + weights.hidden_bias[:, None])
        both = (weights.output_weights @ h for h in (dropout(key, hidden, self.dropout), hidden))
        return Passes(*(_attend(arcs, second, s) + weights.output_bias[:, None] for s in both))

    def numbers(self, graph: Graph) -> int:
        return super().numbers(graph) + 8 * self.hidden * graph.num_edges


def _attend(arcs: Arcs, vectors: Array, values: Array) -> Array:
    """A softmax over each node and its neighbours, for each head."""
    _, heads, width = vectors.shape
    # Products with a 0/1 matrix go between heads and units far faster than reshapes and sums do.
    to_units, rows = jnp.repeat(jnp.eye(heads), width, axis=1), values.T
    sending, receiving = ((to_units * vector.reshape(1, -1)).T for vector in vectors)
    own = jax.nn.leaky_relu(rows @ (sending + receiving), SLOPE)
    sent, received = arcs.sent(rows), arcs.received(jnp.hstack([rows @ receiving, own]))
    others = jax.nn.leaky_relu(sent @ sending + received[:, :heads], SLOPE)
    # Measured against the node's own logit, which spares a maximum over its arcs.
    odds = jnp.exp(jnp.minimum(others - received[:, heads:], MOST_LOGIT))
    sums = rows + arcs.total((odds @ to_units) * sent, len(rows))
    return (sums / (1 + arcs.total(odds, len(rows)) @ to_units)).T
