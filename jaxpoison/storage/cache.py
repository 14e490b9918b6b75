"""What is kept between runs and can be deleted at any time: downloads and compiled programs."""

import contextlib
import os
from pathlib import Path

import jax
import platformdirs

MOST_COMPILED_BYTES = 2**30


def cache_folder() -> Path:
    return Path(os.environ.get("JAXPOISON_CACHE") or platformdirs.user_cache_dir("jaxpoison"))


def keep_compiled() -> None:
    """Have JAX keep what it compiles, unless it already does or there is nowhere safe."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = cache_folder() / "compiled"
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # JAX runs what it finds there, so no one else may be able to write to it.
        is_private = os.name != "posix" or (
            folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & 0o022
        )
        if is_private and os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", MOST_COMPILED_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
