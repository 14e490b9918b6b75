"""The normalised adjacency of Eq. 5, for a shared graph plus an episode's own edges.

On the device, nodes run along the last axis: `[channels, nodes]`. With a handful of classes, that
is what lets sums and softmaxes over the classes vectorise.
"""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison.graph.sparse import Matrix, to_device


class Edits(struct.PyTreeNode):
    """A fixed-size log of added edges. Unused slots name a node past the last one."""

    edges: Array  # [slots, 2]
    degree: Array  # [nodes], counting shared edges, added edges and the self-loop
    count: Array

    @classmethod
    def empty(cls, degree: Array, slots: int) -> Self:
        return cls(jnp.full((slots, 2), len(degree), jnp.int32), degree, jnp.zeros((), jnp.int32))

    def add(self, first: Array, second: Array) -> Self:
        pair = jnp.stack([first, second], dtype=jnp.int32)
        return type(self)(
            self.edges.at[self.count].set(pair), self.degree.at[pair].add(1), self.count + 1
        )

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

    matrix: Matrix
    degree: Array

    @classmethod
    def of(cls, adjacency: sp.csr_array, real: int) -> Self:
        """Nodes from number `real` on are injected."""
        looped = (adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32)).tocsr()
        matrix = to_device(looped, (real, real), adjacency.nnz - adjacency[:real, :real].nnz)
        return cls(matrix, jnp.asarray(looped.sum(axis=1), jnp.float32))

    def edits(self, edges: Array | None = None) -> Edits:
        """The log that holds `edges`; by default, none."""
        if edges is None:
            return Edits.empty(self.degree, 0)
        degree = self.degree.at[edges.ravel()].add(1, mode="drop")
        return Edits(edges, degree, (edges[:, 0] < len(degree)).sum())

    def neighbour_sum(self, edits: Edits, values: Array) -> Array:
        """values @ (A + I), added edges included."""
        total = values @ self.matrix
        if not len(edits.edges):
            return total
        sent = values.at[:, edits.edges[:, ::-1].ravel()].get(mode="clip")
        return total.at[:, edits.edges.ravel()].add(sent, mode="drop", wrap_negative_indices=False)

    @jax.jit  # so that a step's many calls are traced once
    def propagate(self, edits: Edits, values: Array) -> Array:
        """values @ D^-1/2 (A + I) D^-1/2."""
        scale = jax.lax.rsqrt(edits.degree)[None]
        return scale * self.neighbour_sum(edits, scale * values)


def normalised(adjacency: sp.csr_array) -> sp.csr_array:
    """D^-1/2 (A + I) D^-1/2, on the host."""
    looped = adjacency + sp.eye_array(adjacency.shape[0])
    scale = sp.diags_array(looped.sum(axis=1) ** -0.5)
    return (scale @ looped @ scale).tocsr()
