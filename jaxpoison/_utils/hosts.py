"""Processes under `jax.distributed`. All make the same calls, and the first one leads."""

from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any

import jax
import numpy as np
from flax import serialization
from jax.experimental.multihost_utils import broadcast_one_to_all

from jaxpoison._utils.errors import require
from jaxpoison._utils.sharding import working_devices


def is_leader() -> bool:
    """Whether this is the process that writes files and shows progress."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def in_step() -> bool:
    """Whether other processes are making this call too."""
    return any(device.process_index != jax.process_index() for device in working_devices())


def broadcast_from_leader(value: Any) -> Any:
    """The leader's leaves (arrays, numbers or bytes), in this process's tree.

    Hosts' clocks and disks differ, and so do the sums of their accelerators.
    """
    if not in_step():
        return value
    leaves, structure = jax.tree.flatten(jax.device_get(value))
    return jax.tree.unflatten(structure, _sent(leaves, 0))


def _sent(value: Any, source: int) -> Any:
    """Lists of arrays from `source`, whatever the other processes hold."""
    is_source = jax.process_index() == source
    packed = serialization.msgpack_serialize([value]) if is_source else b""
    # Whole words, in a few sizes, since each size compiles a program.
    length = int(broadcast_one_to_all(np.uint32(len(packed)), is_source))
    words = np.frombuffer(packed.ljust(4 << (length // 4).bit_length(), b"\0"), np.uint32)
    received = broadcast_one_to_all(words, is_source).tobytes()[:length]
    return serialization.msgpack_restore(received)[0]


def require_same(digest: Callable[[], str]) -> None:
    if in_step():
        own = digest()
        require(
            broadcast_from_leader(own) == own, "every process needs the same key, data and settings"
        )


def share_out(tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """Run each task on one device, as many at once as there are devices. All get all results.

    A result is a list of NumPy arrays.
    """
    devices = working_devices()
    if not devices or (len(tasks) == 1 and not in_step()):
        yield from (task() for task in tasks)
        return

    def run(task: Callable[[], Any], device: Any) -> Any:
        if device.process_index != jax.process_index():
            return None
        with jax.default_device(device):
            return task()

    with ThreadPool(len(devices)) as pool:
        for first in range(0, len(tasks), len(devices)):
            results = pool.starmap(run, zip(tasks[first:], devices, strict=False), chunksize=1)
            for result, device in zip(results, devices, strict=False):
                yield _sent(result, device.process_index) if in_step() else result
