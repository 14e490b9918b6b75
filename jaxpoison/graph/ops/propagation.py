"""Passing values along a graph's edges.

Most models use the normalised adjacency (the NIPA paper's Eq. 5) of a shared graph plus an
episode's edges.

On the device, nodes run along the last axis: `[channels, nodes]`. With a handful of classes, that
is what lets sums and softmaxes over the classes vectorise.
"""

from typing import Any, Self

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.ops import sparse
from jaxpoison.graph.ops.sparse import Chunks


class Edits(struct.PyTreeNode):
    """A fixed-size log of added edges. Unused slots name a node past the last one."""

    edges: Array  # [slots, 2]
    degree: Array  # [nodes], counting shared edges, added edges and the self-loop
    count: Array
    weights: Array | None = None  # [slots]: -1 removes a shared edge. None is 1 for all.

    @classmethod
    def empty(cls, degree: Array, slots: int) -> Self:
        return cls(jnp.full((slots, 2), len(degree), jnp.int32), degree, jnp.zeros((), jnp.int32))

    def add(self, first: Array, second: Array) -> Self:
        pair = jnp.stack([first, second], dtype=jnp.int32)
        edges, degree = self.edges.at[self.count].set(pair), self.degree.at[pair].add(1)
        return type(self)(edges, degree, self.count + 1)

    def extend(self, first: Array, second: Array, wanted: Array) -> tuple[Self, Array]:
        """With the `wanted` edges, as far as there are slots; and which of them those were."""
        slots = self.count + jnp.cumsum(wanted) - 1
        added, pairs = wanted & (slots < len(self.edges)), jnp.stack([first, second], axis=1)
        edges = self.edges.at[jnp.where(added, slots, len(self.edges))].set(pairs, mode="drop")
        degree = self.degree.at[pairs].add(jnp.float32(added)[:, None], mode="drop")
        return type(self)(edges, degree, self.count + added.sum()), added

    def neighbours(self, node: Array) -> Array:
        """A mask of the nodes that the log links to `node`."""
        size = len(self.degree)
        others = jnp.where(self.edges == node, self.edges[:, ::-1], size)
        return jnp.zeros(size, bool).at[others.min(axis=1)].set(True, mode="drop")


class Adjacency(struct.PyTreeNode):
    """A + I of the graph that all episodes share. Methods take the episode's `Edits`."""

    matrix: Chunks | Array
    degree: Array

    @classmethod
    def of(cls, adjacency: sp.csr_array, real: int) -> Self:
        """Nodes from number `real` on are injected."""
        looped = (adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32)).tocsr()
        matrix = sparse.to_device(looped, (real, real), adjacency.nnz - adjacency[:real, :real].nnz)
        rows = matrix.by_row if isinstance(matrix, sparse.SparseMatrix) else sparse.aligned(matrix)
        return cls(rows, jnp.asarray(looped.sum(axis=1), jnp.float32))

    def edits(self, edges: Array | None = None, weights: Array | None = None) -> Edits:
        """The log that holds `edges`; by default, none."""
        if edges is None:
            return Edits.empty(self.degree, 0)
        steps = 1 if weights is None else weights.repeat(2)
        degree = self.degree.at[edges.ravel()].add(steps, mode="drop")
        return Edits(edges, degree, (edges[:, 0] < len(degree)).sum(dtype=jnp.int32), weights)

    def neighbour_sum(self, edits: Edits, values: Array) -> Array:
        """values @ (A + I), added edges included."""
        return _scaled_sum(self.matrix, edits, jnp.ones_like(edits.degree), values)

    @jax.jit  # so that a step's many calls are traced once
    def propagate(self, edits: Edits, values: Array) -> Array:
        """values @ D^-1/2 (A + I) D^-1/2."""
        return _scaled_sum(self.matrix, edits, jax.lax.rsqrt(edits.degree), values)


@jax.custom_vjp
def _scaled_sum(matrix: Chunks | Array, edits: Edits, scale: Array, values: Array) -> Array:
    """values @ S (A + I) S, for the diagonal S of `scale`."""
    weights = [] if edits.weights is None else [edits.weights[None]]
    return _episode_sums(matrix, edits.edges[None], scale[None], values[None], *weights)[0]


def _forward(*inputs: Any) -> tuple[Array, tuple]:
    sums = _scaled_sum(*inputs)
    return sums, (*inputs, sums)


def _backward(kept: tuple, grad: Array) -> tuple:
    matrix, edits, scale, values, sums = kept
    returned = _scaled_sum(matrix, edits, scale, grad)
    by_edits = None
    if edits.weights is not None:
        ends = edits.edges, edits.edges[:, ::-1]
        received, sent = (
            (each * scale[None]).T.at[nodes].get(mode="fill", fill_value=0)
            for each, nodes in zip((grad, values), ends, strict=True)
        )
        by_weight: Any = None, None, None, (received * sent).sum(axis=(1, 2))
        by_edits = Edits(*by_weight)
    return None, by_edits, (grad * sums + returned * values).sum(axis=0) / scale, returned


_scaled_sum.defvjp(_forward, _backward)


@sparse.folds_batches
def _episode_sums(
    matrix: Chunks | Array, edges: Array, scales: Array, values: Array, *weights: Array
) -> Array:
    """For `[episodes, channels, nodes]` values, as one wide product.

    All is done with the nodes first, so the transposes between two calls in a row cancel.
    """
    episodes, channels, nodes = values.shape
    scales = jnp.repeat(scales, channels, axis=0).T
    table = values.reshape(-1, nodes).T * scales
    sums = sparse.times_rows(matrix, table)
    if edges.size:
        # Each episode's part of a row becomes a row of its own. Unused slots stay out of range.
        ends = edges * episodes + jnp.arange(episodes)[:, None, None]
        sent = table.reshape(-1, channels).at[ends[..., ::-1].ravel()].get(mode="clip")
        sent = sent * weights[0].repeat(2)[:, None] if weights else sent
        rows = sums.reshape(-1, channels).at[ends.ravel()]
        sums = rows.add(sent, mode="drop", wrap_negative_indices=False).reshape(nodes, -1)
    return (sums * scales).T.reshape(values.shape)


class Arcs(struct.PyTreeNode):
    """Each edge in both directions, for models that weigh edges one by one.

    They are sorted by receiver. Here nodes and arcs run along the first axis, as gathers prefer.
    """

    senders: Array
    receivers: Array
    live: Array  # [arcs, 1]: 0 for padding
    is_sorted: bool = struct.field(pytree_node=False, default=True)

    @classmethod
    def of(cls, graph: Graph) -> Self:
        receivers, senders = graph.adjacency().nonzero()
        # One padding arc, so that there is always one to repeat.
        ends = (np.r_[each, graph.num_nodes - 1].astype(np.int32) for each in (senders, receivers))
        live = np.append(np.ones(len(senders)), 0).astype(np.float32)[:, None]
        return cls(*jax.device_put((*ends, live)))

    def edited(self, edits: Edits) -> Self:
        """With the arcs of a weighted log, in which a weight of -1 cancels an arc."""
        if edits.weights is None:
            return self
        nodes, (first, second) = len(edits.degree), edits.edges.T
        live = jnp.tile(edits.weights * (first < nodes), 2)[:, None]
        ends = jnp.r_[self.senders, first, second], jnp.r_[self.receivers, second, first]
        senders, receivers = (jnp.minimum(each, nodes - 1) for each in ends)
        return type(self)(senders, receivers, jnp.concatenate([self.live, live]), False)

    def sent(self, values: Array) -> Array:
        return values.at[self.senders].get(**sparse.IN_BOUNDS)

    def received(self, values: Array) -> Array:
        return values.at[self.receivers].get(indices_are_sorted=self.is_sorted, **sparse.IN_BOUNDS)

    def total(self, values: Array, nodes: int) -> Array:
        """The sum over each node's incoming arcs."""
        return jraph.segment_sum(values * self.live, self.receivers, nodes, self.is_sorted)


def normalised(adjacency: sp.csr_array) -> sp.csr_array:
    """D^-1/2 (A + I) D^-1/2, on the host."""
    looped = adjacency + sp.eye_array(adjacency.shape[0])
    scale = sp.diags_array(looped.sum(axis=1) ** -0.5)
    return (scale @ looped @ scale).tocsr()
