"""A ring buffer of fixed-shape arrays."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison.hdqn.problem import PyTree


class Replay(struct.PyTreeNode):
    items: PyTree  # arrays whose first axis is the capacity
    cursor: Array
    size: Array

    @classmethod
    def empty(cls, example: PyTree, capacity: int) -> Self:
        """A buffer for items with the shapes and types of `example`."""
        items = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), example)
        return cls(items, jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def add(self, batch: PyTree, valid: Array) -> Self:
        """Store the `valid` items of `batch` over the oldest ones."""
        capacity = len(jax.tree.leaves(self.items)[0])
        count = valid.sum(dtype=jnp.int32)
        slots = jnp.where(valid, (self.cursor + jnp.cumsum(valid) - 1) % capacity, capacity)
        items = jax.tree.map(
            lambda stored, new: stored.at[slots].set(new, mode="drop"), self.items, batch
        )
        return type(self)(
            items, (self.cursor + count) % capacity, jnp.minimum(self.size + count, capacity)
        )

    def sample(self, key: Array, count: int) -> PyTree:
        """`count` stored items, drawn uniformly with replacement."""
        slots = jax.random.randint(key, (count,), 0, self.size)
        return jax.tree.map(lambda stored: stored[slots], self.items)
