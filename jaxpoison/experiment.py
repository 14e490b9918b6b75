"""One attack from a data set's name to a folder of results, with its controls."""

import dataclasses
import importlib.metadata
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import __version__, baselines, datasets, nipa
from jaxpoison.errors import require
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph
from jaxpoison.graph.evaluation import accuracy
from jaxpoison.graph.injection import inject
from jaxpoison.graph.result import AttackResult
from jaxpoison.io import runs
from jaxpoison.timing import Stopwatch

METHODS: dict[str, Callable[..., AttackResult]] = {
    "nipa": nipa.train,
    "nipa-wo": nipa.train_without_labels,
    "random": baselines.random,
    "preferential": baselines.preferential,
    "fga": baselines.fga,
    "greedy": baselines.greedy,
}
LIBRARIES = ("jax", "jaxlib", "flax", "optax", "jraph", "chex", "numpy", "scipy")


def run(
    method: str, data: str, *, out: Path, seed: int, paper: bool, overwrite: bool, **settings: Any
) -> dict[str, Any]:
    """Attack, evaluate, write `out`, and return what `result.json` holds.

    `settings` are config fields; None leaves one at its default.
    """
    require(0 <= seed < 2**32, f"seed must be between 0 and {2**32 - 1}, not {seed}")
    settings = {name: value for name, value in settings.items() if value is not None}
    cfg = _config(method, paper, settings)
    with Stopwatch() as watch:
        graph, key = datasets.load(data, seed), jax.random.key(seed)
        control = baselines.random(key, graph, cfg)
        runs.prepare(out, Path(data).expanduser(), overwrite)
        result = METHODS[method](key, graph, cfg, progress=True)
        poisoned = inject(graph, result.poison)
        scores = _accuracies(
            key, clean=graph, random=inject(graph, control.poison), poisoned=poisoned
        )
    report = {
        "method": method,
        "data": data,
        "seed": seed,
        "config": dataclasses.asdict(cfg),
        "versions": _versions(),
        "device": jax.devices()[0].device_kind,
        "injected_nodes": len(result.poison.labels),
        "injected_edges": len(result.poison.edges),
        **{f"{name}_accuracy": float(values.mean()) for name, values in scores.items()},
        "accuracy_by_seed": {name: values.tolist() for name, values in scores.items()},
        "steps": result.steps,
        "steps_per_second": result.steps_per_second,
        "compile_seconds": watch.compile_seconds,
        "total_seconds": watch.seconds,
    }
    runs.write(out, poisoned, report)
    return report


def _config(method: str, paper: bool, settings: dict[str, Any]) -> AttackConfig:
    learns = method.startswith("nipa")
    require(learns or "episodes" not in settings, f"{method} does not learn, so has no episodes")
    cfg = nipa.Config.paper(**settings) if paper else nipa.Config(**settings)
    if learns:
        return dataclasses.replace(cfg, choose_labels=method == "nipa")
    return AttackConfig(**{f.name: getattr(cfg, f.name) for f in dataclasses.fields(AttackConfig)})


def _accuracies(key: Array, **graphs: Graph) -> dict[str, np.ndarray]:
    return {name: accuracy(key, graph) for name, graph in graphs.items()}


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {"jaxpoison": __version__, "python": platform.python_version(), **libraries}
