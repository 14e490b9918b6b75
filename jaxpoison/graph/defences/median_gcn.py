"""A GCN that takes the median of a node and its neighbours, which a few outliers cannot move."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Passes
from jaxpoison.graph.models.task import Task

# Nodes are grouped by how many rows their median is of. Hubs take a random sample.
GROUP_SIZES = (4, 8, 16)


@dataclasses.dataclass(frozen=True)
class MedianGCN(gcn.TwoLayers):
    """A GCN whose layers take the median of a node and its neighbours. Use it as a victim.

    A node with over 15 neighbours uses a random sample. It has the settings and methods of
    `models.GCN`.
    """

    reads_edits: ClassVar[bool] = False

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        return Task.of(graph, scaling).replace(extras={"MedianGCN": jax.device_put(_groups(graph))})

    def passes(self, params: gcn.Params, task: Task, key: Array) -> Passes:
        groups, weights = task.extra("MedianGCN"), params.output_weights
        first = medians(groups, params.hidden_weights @ task.features)
        hidden, bias = jax.nn.relu(first + params.hidden_bias[:, None]), params.output_bias[:, None]
        return self._outputs(key, hidden, lambda h: medians(groups, weights @ h) + bias)

    def numbers(self, graph: Graph) -> int:
        return super().numbers(graph) + 16 * self.hidden * (graph.num_edges + graph.num_nodes)


def _groups(graph: Graph) -> list[Any]:
    """For each size: its nodes, `[size, nodes]` members, and 1 where a member is real."""
    looped = (graph.adjacency() + sp.eye_array(graph.num_nodes)).tocsr()
    counts = np.diff(looped.indptr)
    owners = np.repeat(np.arange(graph.num_nodes), counts)
    members = looped.indices[np.lexsort((np.random.default_rng(0).random(looped.nnz), owners))]
    kinds, groups = np.searchsorted(GROUP_SIZES[:-1], counts), []
    for kind, size in enumerate(GROUP_SIZES):
        nodes, slots = np.flatnonzero(kinds == kind), np.arange(size)[:, None]
        places = looped.indptr[nodes] + slots % counts[nodes]
        real = (slots < counts[nodes]).astype(np.float32)
        groups.append((nodes.astype(np.int32), members[places].astype(np.int32), real))
    return groups


def medians(groups: Any, values: Array) -> Array:
    """`[channels, nodes]`. Ranks come from comparing all pairs, since XLA sorts slowly."""
    rows, result = values.T, jnp.zeros_like(values.T)
    for nodes, members, real in groups:
        seen, real = rows[members], real[..., None]
        fixed, earlier = jax.lax.stop_gradient(seen), np.tri(len(seen), k=-1, dtype=bool)
        below = jnp.where(
            earlier[..., None, None], fixed[None] <= fixed[:, None], fixed[None] < fixed[:, None]
        )
        ranks = (below * real[None]).sum(axis=1)
        # 1 for the middle of an odd number, and 1/2 for each of an even number's two.
        weights = real * jax.nn.relu(1 - jnp.abs(ranks - (real.sum(axis=0)[None] - 1) / 2))
        result = result.at[nodes].add((weights * seen).sum(axis=0))
    return result.T


def options(graph: Graph) -> list[MedianGCN]:
    return [MedianGCN()]
