"""A run that injects nodes into a graph."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jaxpoison import baselines, datasets, nipa
from jaxpoison.errors import InputError
from jaxpoison.experiments.provenance import provenance
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph
from jaxpoison.graph.evaluation import accuracy
from jaxpoison.graph.injection import inject
from jaxpoison.graph.result import AttackResult
from jaxpoison.io import npz, runs
from jaxpoison.timing import Stopwatch

METHODS: dict[str, Callable[..., AttackResult]] = {
    "nipa": nipa.train,
    "nipa-wo": nipa.train_without_labels,
    "random": baselines.random,
    "preferential": baselines.preferential,
    "fga": baselines.fga,
    "greedy": baselines.greedy,
}
POISONED = "poisoned.npz"


def run(
    method: str, data: str, *, out: Path, seed: int, paper: bool, overwrite: bool, **settings: Any
) -> str:
    """Attack, evaluate, write `out`, and return a summary. `settings` are config fields."""
    cfg = _config(method, paper, settings)
    with Stopwatch() as watch:
        graph, key = datasets.load(data, seed), jax.random.key(seed)
        if not isinstance(graph, Graph):
            raise InputError(f"{data} is a knowledge graph, which {method} cannot attack; try rata")
        control = baselines.random(key, graph, cfg)
        runs.prepare(out, [POISONED], [Path(data).expanduser()], overwrite)
        result = METHODS[method](key, graph, cfg, progress=True)
        poisoned = inject(graph, result.poison)
        scores = {"clean": accuracy(key, graph), "poisoned": accuracy(key, poisoned)}
        scores["random"] = (
            scores["poisoned"]
            if method == "random"
            else accuracy(key, inject(graph, control.poison))
        )
    report = provenance(method, data, seed, watch) | {
        "config": dataclasses.asdict(cfg),
        "injected_nodes": len(result.poison.labels),
        "injected_edges": len(result.poison.edges),
        **{f"{name}_accuracy": float(values.mean()) for name, values in scores.items()},
        "accuracy_by_seed": {name: values.tolist() for name, values in scores.items()},
        "steps": result.steps,
        "steps_per_second": result.steps_per_second,
    }

    def write_graph(path: Path) -> None:
        with path.open("wb") as file:
            npz.write(file, poisoned)

    runs.write(out, {POISONED: write_graph}, report)
    return _summary(report)


def _config(method: str, paper: bool, settings: dict[str, Any]) -> AttackConfig:
    cfg = nipa.Config.paper(**settings) if paper else nipa.Config(**settings)
    if method.startswith("nipa"):
        return dataclasses.replace(cfg, choose_labels=method == "nipa")
    return AttackConfig(**{f.name: getattr(cfg, f.name) for f in dataclasses.fields(AttackConfig)})


def _summary(report: dict[str, Any]) -> str:
    lost = 100 * (report["clean_accuracy"] - report["poisoned_accuracy"])
    lines = [
        f"injected {report['injected_nodes']} nodes and {report['injected_edges']} edges",
        f"test accuracy, mean of {len(report['accuracy_by_seed']['clean'])} fresh GCNs:",
        *(
            f"  {name:<9}{report[f'{name}_accuracy']:.4f}"
            for name in ("clean", "random", "poisoned")
        ),
        f"{report['method']} costs {lost:.1f} points",
    ]
    return "\n".join(lines)
