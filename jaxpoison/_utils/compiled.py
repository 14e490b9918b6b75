"""Compiled programs: kept on disk between commands, and kept within bounds in a process."""

import contextlib
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxpoison._utils.files import cache_folder

MOST_BYTES_ON_DISK = 2**30
MAPS, MAP_LIMIT = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
# The rest is room for the job that is about to compile: a whole NIPA run takes about 4,000 maps.
MOST_SHARE_OF_MAPS = 0.5
SECONDS_BETWEEN_COUNTS = 1.0
_next_count = 0.0


def release_if_many() -> None:
    """Drop JAX's compiled programs before they use up Linux's memory maps, which aborts.

    JAX keeps every program, and on a CPU each of a program's kernels takes several maps.
    """
    global _next_count
    if time.monotonic() < _next_count or not MAP_LIMIT.exists():
        return
    if MAPS.read_bytes().count(b"\n") > MOST_SHARE_OF_MAPS * int(MAP_LIMIT.read_text()):
        jax.clear_caches()
    _next_count = time.monotonic() + SECONDS_BETWEEN_COUNTS


@contextlib.contextmanager
def kept_on_disk() -> Iterator[None]:
    """Have JAX keep what it compiles, unless it already does or there is nowhere safe."""
    folder, show = cache_folder() / "compiled", warnings.showwarning
    if jax.config.values["jax_compilation_cache_dir"] or not _is_private(folder):
        yield
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", MOST_BYTES_ON_DISK)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def show_or_empty(message: Any, *args: Any, **kwargs: Any) -> None:
        if "persistent compilation cache entry" not in str(message):
            return show(message, *args, **kwargs)
        # JAX never replaces an entry that a kill or a full disk cut short, and does not say which.
        for path in folder.glob("[!.]*"):
            path.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.showwarning = show_or_empty
        yield


def _is_private(folder: Path) -> bool:
    """JAX runs what it finds there, so no one else may be able to write to it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        about = folder.stat()
    except OSError:
        return False
    is_own = os.name != "posix" or (about.st_uid == os.getuid() and not about.st_mode & 0o022)
    return is_own and os.access(folder, os.W_OK)
