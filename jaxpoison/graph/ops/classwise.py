"""Reductions over the few classes of a `[classes, nodes]` array.

Written out row by row, they fuse with the arithmetic around them; XLA runs a true reduction as a
kernel of its own.
"""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

MOST_UNROLLED = 16  # set by hand, to bound compile time


def class_sum(values: Array) -> Array:
    if len(values) <= MOST_UNROLLED:
        return total(list(values))
    # A CPU runs this product faster than a reduction over the first axis.
    return jnp.matmul(jnp.ones(len(values), values.dtype), values, precision="highest")


def class_max(values: Array) -> Array:
    if len(values) <= MOST_UNROLLED:
        return functools.reduce(jnp.maximum, list(values))
    return values.max(axis=0)


def columns(arrays: Any, nodes: Array) -> Any:
    """Each array at `nodes`. A node past the last one gets the last one's values."""
    return jax.tree.map(lambda values: values.at[..., nodes].get(mode="clip"), arrays)


def total(arrays: Iterable[Array]) -> Array:
    """The elementwise sum of several arrays."""
    return functools.reduce(jnp.add, arrays)


def softmax(logits: Array) -> Array:
    # Not `class_max`, under which XLA would work out the logits again for every class.
    powers = jnp.exp(logits - logits.max(axis=0, keepdims=True))
    return powers / class_sum(powers)[None]
