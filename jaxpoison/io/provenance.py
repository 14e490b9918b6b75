"""What every `result.json` says about how it came to be."""

import dataclasses
import importlib.metadata
import platform
from typing import Any

import jax

from jaxpoison import __version__
from jaxpoison.parallel.devices import device_count
from jaxpoison.timing import Stopwatch

LIBRARIES = ("jax", "jaxlib", "flax", "optax", "jraph", "chex", "numpy", "scipy")


def settings_of(cfg: Any) -> dict[str, Any]:
    """A config as JSON can hold it."""
    return dataclasses.asdict(
        cfg, dict_factory=lambda items: {k: getattr(v, "__name__", v) for k, v in items}
    )


def provenance(method: str, data: str, seed: int, watch: Stopwatch) -> dict[str, Any]:
    return {"method": method, "data": data, "seed": seed, **environment(watch)}


def environment(watch: Stopwatch) -> dict[str, Any]:
    libraries = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {
        "versions": {"jaxpoison": __version__, "python": platform.python_version(), **libraries},
        "device": jax.devices()[0].device_kind,
        "devices": device_count(),
        "compile_seconds": watch.compile_seconds,
        "total_seconds": watch.seconds,
    }
