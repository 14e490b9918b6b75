"""GNNGuard (Zhang and Zitnik, 2020), with a fixed memory between its layers."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.defences.pruning import Pruning, thresholds
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.propagation import Arcs


@dataclasses.dataclass(frozen=True)
class GNNGuard(gcn.TwoLayers):
    """A GCN that weighs each edge by the cosine of its ends in that layer. Use it as a victim.

    It also has the settings and methods of `models.GCN`.

    Attributes:
        threshold: an edge with a lower cosine gets no weight.
        memory: the share of the first layer's edge weights that the second keeps.
    """

    adaptation: ClassVar[str] = (
        "The attacker adds only edges that the first layer keeps, but ignores how they are weighed."
    )
    reads_edits: ClassVar[bool] = False
    threshold: float = 0.1
    memory: float = 0.5

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        arcs = Arcs.of(graph)
        ends = np.stack([arcs.senders, arcs.receivers], axis=1)
        cosines = jnp.asarray(Similarity.among(graph).along(ends)[:, None], jnp.float32)
        return Task.of(graph, scaling).replace(extras={"GNNGuard": (arcs, cosines)})

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        (arcs, cosines), nodes = task.extra("GNNGuard"), len(task.edits.degree)

        def weigh(cosines: Array) -> tuple[Array, Array]:
            kept = jnp.where(cosines >= self.threshold, cosines, 0)
            own = 1 / (1 + arcs.total(jnp.float32(kept > 0), nodes))
            return kept * arcs.received((1 - own) / arcs.total(kept, nodes).clip(1e-9)), own

        def mix(weights: tuple[Array, Array], values: Array, bias: Array) -> Array:
            rows = weights[1] * values.T + arcs.total(weights[0] * arcs.sent(values.T), nodes)
            return rows.T + bias[:, None]

        first, bias = weigh(cosines), params.output_bias
        hidden = jax.nn.relu(mix(first, params.hidden_weights @ task.features, params.hidden_bias))
        units = jax.lax.stop_gradient(hidden.T)
        units /= jnp.linalg.norm(units, axis=1, keepdims=True) + 1e-9
        fresh = weigh((arcs.sent(units) * arcs.received(units)).sum(axis=1, keepdims=True))
        second = jax.tree.map(lambda a, b: self.memory * a + (1 - self.memory) * b, first, fresh)
        return self._outputs(key, hidden, lambda h: mix(second, params.output_weights @ h, bias))

    def numbers(self, graph: Graph) -> int:
        return super().numbers(graph) + 8 * self.hidden * graph.num_edges

    def adaptive_attack(self, search: Callable[..., Any], graph: Graph) -> Any:
        return search(evade=Pruning("cosine", self.threshold)).poison


def options(graph: Graph) -> list[GNNGuard]:
    return [GNNGuard(threshold=max(cut, 0)) for cut in thresholds(graph, "cosine")[:2]]
