"""Batches split over every device. Inside `jax.default_device`, that one device works alone."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "batch"


def working_devices() -> list[Any]:
    """Over all hosts; empty if only the default device works."""
    is_alone = jax.config.values["jax_default_device"] is not None or jax.device_count() == 1
    return [] if is_alone else jax.devices()


def device_count() -> int:
    return len(working_devices()) or 1


def sharded_vmap(function: Callable[..., Any], *shared: Any) -> Callable[..., Any]:
    """`jax.vmap` of `function(*shared, ...)`, with a part of the batch on each device.

    Call it under `jit`. `function` must not close over arrays: pass them in `shared`.
    """

    def mapped(shared: tuple, batches: tuple) -> Any:
        return jax.vmap(functools.partial(function, *shared))(*batches)

    def in_parts(*batches: Any) -> Any:
        if device_count() == 1:
            return mapped(shared, batches)
        count, parts = len(jax.tree.leaves(batches)[0]), PartitionSpec(AXIS)
        if spare := -count % device_count():
            rows = np.resize(np.arange(count), count + spare)
            batches = jax.tree.map(lambda leaf: leaf[rows], batches)
        layout: Any = {"in_specs": (PartitionSpec(), parts), "out_specs": parts}
        results = jax.shard_map(mapped, mesh=_mesh(), check_vma=False, **layout)(shared, batches)
        return jax.tree.map(lambda leaf: leaf[:count], results)

    return in_parts


def replicate[Tree](tree: Tree) -> Tree:
    """A copy on every device."""
    return _placed(tree, PartitionSpec())


def shard[Tree](tree: Tree) -> Tree:
    """A part of the first axis on each device, if it divides evenly."""
    is_even = len(jax.tree.leaves(tree)[0]) % device_count() == 0
    return _placed(tree, PartitionSpec(AXIS)) if is_even else replicate(tree)


def to_host[Tree](tree: Tree) -> Tree:
    """As NumPy arrays, on every host."""

    def fetch(leaf: Any) -> np.ndarray:
        is_remote = isinstance(leaf, jax.Array) and not leaf.is_fully_addressable
        return np.array(process_allgather(leaf, tiled=True) if is_remote else leaf)

    return jax.tree.map(fetch, tree)


def _mesh() -> Mesh:
    return Mesh(np.array(working_devices()), (AXIS,))


def _placed[Tree](tree: Tree, parts: PartitionSpec) -> Tree:
    if device_count() == 1:
        return tree
    sharding = NamedSharding(_mesh(), parts)

    def place(leaf: Any) -> Any:
        if isinstance(leaf, jax.core.Tracer):
            return jax.lax.with_sharding_constraint(leaf, sharding)
        if isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1:
            return jax.device_put(leaf, sharding)
        # Each host gives its own copy, where `device_put` would send them all round to compare.
        values = np.asarray(leaf, jax.dtypes.result_type(leaf))
        return jax.make_array_from_callback(values.shape, sharding, values.__getitem__)

    return jax.tree.map(place, tree)
