"""Joining the other hosts before a command's work, and leaving them if it fails."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator

import jax

from jaxpoison.cli.options import Cluster

SILENT_SECONDS = 30  # after which a process counts as dead


@contextlib.contextmanager
def started(cluster: Cluster) -> Iterator[None]:
    if cluster == Cluster():
        yield
        return
    _join(cluster.coordinator, cluster.processes, cluster.process)
    try:
        yield
    except BaseException as error:
        # On its way out JAX would wait minutes for the others, which are waiting for this one.
        status = error.code if isinstance(error, SystemExit) else traceback.format_exc()
        if not isinstance(status, int):
            print(status, file=sys.stderr)
        sys.stdout.flush()
        os._exit(status if isinstance(status, int) else 1)


def _join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    given = [each is not None for each in (coordinator, processes, process)]
    if any(given) and not all(given):
        sys.exit("jaxpoison: error: give --coordinator, --processes and --process together")
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            heartbeat_timeout_seconds=SILENT_SECONDS,
            # JAX would listen on every interface, and it has no authentication.
            coordinator_bind_address=coordinator,
        )
    except (ValueError, TypeError, RuntimeError) as error:
        sys.exit(f"jaxpoison: error: could not join the other processes: {error}")
