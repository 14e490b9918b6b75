"""Reductions over the few classes of a `[classes, nodes]` array.

Written out row by row, they fuse with the arithmetic around them; XLA runs a true reduction as a
kernel of its own.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

MOST_UNROLLED = 16


def _reduce(pairwise: Callable[[Array, Array], Array], whole: Callable, values: Array) -> Array:
    if len(values) > MOST_UNROLLED:
        return whole(values, axis=0)
    return functools.reduce(pairwise, list(values))


def class_sum(values: Array) -> Array:
    return _reduce(jnp.add, jnp.sum, values)


def class_max(values: Array) -> Array:
    return _reduce(jnp.maximum, jnp.max, values)


def columns(arrays: Any, nodes: Array) -> Any:
    """Each array at `nodes`. A node past the last one gets the last one's values."""
    return jax.tree.map(lambda values: values.at[..., nodes].get(mode="clip"), arrays)


def total(arrays: Iterable[Array]) -> Array:
    """The elementwise sum of several arrays."""
    return functools.reduce(jnp.add, arrays)


def softmax(logits: Array) -> Array:
    powers = jnp.exp(logits - class_max(logits)[None])
    return powers / class_sum(powers)[None]
