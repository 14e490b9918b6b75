"""Refuse a job that cannot fit, before it starts."""

import os
from collections.abc import Mapping
from pathlib import Path

import psutil

from jaxpoison._utils.errors import InputError

GIB = 2**30
# Measured on small data: the libraries, and with them the compiler's peak for a whole search.
SCAN_OVERHEAD, ATTACK_OVERHEAD = 0.5 * GIB, 1.25 * GIB
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def host_bytes() -> float:
    """The memory of this machine or container, or else `JAXPOISON_MEMORY_GIB`."""
    if given := os.environ.get("JAXPOISON_MEMORY_GIB"):
        try:
            return float(given) * GIB
        except ValueError:
            raise InputError(f"JAXPOISON_MEMORY_GIB must be a number, not {given!r}") from None
    limits = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(n) for n in limits if n.isdecimal())])


def require_room(
    job: str, needs: Mapping[str, float], on_device: bool = True, overhead: float = 0
) -> None:
    """`needs` holds bytes, each under the advice that would shrink them.

    `overhead` is the host's bytes for the job at any size.
    """
    device = on_device and _device_bytes()
    room = device or host_bytes()
    if (total := sum(needs.values()) + (0 if device else overhead)) > room:
        raise InputError(
            f"{job} needs about {total / GIB:,.1f} GiB of memory, but there are only "
            f"{room / GIB:,.1f}; {max(needs, key=needs.__getitem__)}"
        )


def _device_bytes() -> int | None:
    # Imported here so that reading a file does not wait for JAX's backend.
    import jax

    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
