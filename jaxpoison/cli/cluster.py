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
    place = cluster.coordinator, cluster.processes, cluster.process
    if 0 < place.count(None) < len(place):
        sys.exit("jaxpoison: error: give --coordinator, --processes and --process together")
    try:
        # Without the address to bind, JAX would listen on every interface, with no authentication.
        jax.distributed.initialize(
            *place, heartbeat_timeout_seconds=SILENT_SECONDS, coordinator_bind_address=place[0]
        )
    except (ValueError, TypeError, RuntimeError) as error:
        sys.exit(f"jaxpoison: error: could not join the other processes: {error}")
    try:
        yield
    except BaseException as error:
        # On its way out JAX would wait minutes for the others, which are waiting for this one.
        status = error.code if isinstance(error, SystemExit) else traceback.format_exc()
        if not isinstance(status, int):
            print(status, file=sys.stderr)
        sys.stdout.flush()
        os._exit(status if isinstance(status, int) else 1)
