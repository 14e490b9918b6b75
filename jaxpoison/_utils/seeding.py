"""Randomness on the host that follows from a JAX key."""

import jax
import numpy as np
from jax import Array

# Keeps the victims' seeds apart from the attacker's when both calls are given one key.
VICTIM_STREAM = 2**31 - 1
MOST_SEEDS = 10_000


def host_rng(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def host_seed(key: Array) -> int:
    """A seed that any framework takes."""
    return int(host_rng(key).integers(2**31))


def victim_keys(key: Array, seeds: int) -> Array:
    """Keys for the victims that judge a poison."""
    return jax.random.split(jax.random.fold_in(key, VICTIM_STREAM), seeds)
