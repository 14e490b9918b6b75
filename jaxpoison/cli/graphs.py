"""A run that injects nodes into a graph."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jaxpoison import baselines, datasets, nipa
from jaxpoison._utils.errors import InputError
from jaxpoison._utils.files import Writers
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.base import NO_BETTER
from jaxpoison.graph.attacks.config import AttackConfig
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import AttackResult, inject
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.evaluation import Evaluation, predictions
from jaxpoison.hdqn.network import load_policy, save_policy
from jaxpoison.io import formats, runs
from jaxpoison.io.graph import npz
from jaxpoison.io.runs import provenance, settings_of

METHODS: dict[str, Callable[..., AttackResult]] = {
    "nipa": nipa.train,
    "nipa-wo": nipa.train_without_labels,
    "random": baselines.random,
    "preferential": baselines.preferential,
    "fga": baselines.fga,
    "greedy": baselines.greedy,
}
POISONED, POLICY = "poisoned.npz", "policy.npz"
VICTIMS = ("clean", "random", "poisoned")


def run(
    method: str,
    data: str,
    *,
    out: Path,
    seed: int,
    paper: bool,
    overwrite: bool,
    columns: dict[str, Any],
    policy: Path | None = None,
    **settings: Any,
) -> str:
    """Attack, evaluate, write `out`, and return a summary. `settings` are config fields."""
    cfg = _config(method, paper, settings)
    with Stopwatch() as watch, contextlib.ExitStack() as stack:
        graph, key = datasets.load(data, seed, **columns), jax.random.key(seed)
        if not isinstance(graph, Graph):
            raise InputError(f"{data} is a knowledge graph, which {method} cannot attack; try rata")
        weights = policy and load_policy(policy)
        attack = functools.partial(_reuse, weights) if weights else METHODS[method]
        AttackContext.of(key, graph, cfg)  # refuses a bad ratio before the folder is made
        files = [*_data_files(graph), *[POLICY] * (method.startswith("nipa") and not policy)]
        inputs = [*formats.files_read(graph, Path(data).expanduser()), *filter(None, [policy])]
        identity = (method, key, cfg), (graph, weights)
        saved = stack.enter_context(runs.running(out, *identity, files, inputs, overwrite))
        result = attack(key, graph, cfg, progress=True, checkpoint=saved)
        poisoned = inject(graph, result.poison)
        labels, clean = graph.labels[graph.idx_test], predictions(key, graph)
        effect = control = Evaluation(labels, clean, predictions(key, poisoned))
        if method != "random":
            random = inject(graph, baselines.random(key, graph, cfg).poison)
            control = Evaluation(labels, clean, predictions(key, random))
        report = provenance(method, data, seed, watch) | _report(cfg, result, effect, control)
        writers = dict(_data_files(poisoned))
        if isinstance(result, nipa.Result) and not policy:
            writers[POLICY] = lambda path: save_policy(path, result.policy)
        runs.write(saved, writers, report)
    return _summary(report)


def _reuse(policy: Any, key: jax.Array, graph: Graph, cfg: Any, **options: Any) -> AttackResult:
    return nipa.attack(key, graph, policy, cfg, **options)


def _data_files(graph: Graph) -> Writers:
    own_form = formats.writers(graph) if graph.source else {}
    return {**own_form, POISONED: functools.partial(npz.write, graph)}


def _report(
    cfg: AttackConfig, result: AttackResult, effect: Evaluation, control: Evaluation
) -> dict[str, Any]:
    by_seed = {
        "accuracy": (effect.clean, control.poisoned, effect.poisoned),
        "balanced_accuracy": (
            effect.clean_balanced,
            control.poisoned_balanced,
            effect.poisoned_balanced,
        ),
    }
    scores: dict[str, Any] = {}
    for metric, rows in by_seed.items():
        named = dict(zip(VICTIMS, rows, strict=True))
        scores |= {f"{name}_{metric}": float(values.mean()) for name, values in named.items()}
        scores[f"{metric}_by_seed"] = {name: values.tolist() for name, values in named.items()}
    return {
        "config": settings_of(cfg),
        "injected_nodes": len(result.poison.labels),
        "injected_edges": len(result.poison.edges),
        **scores,
        "majority_rate": effect.majority_rate,
        "beats_guessing": effect.beats_guessing,
        "steps": result.steps,
        "steps_per_second": result.steps_per_second,
    }


def _config(method: str, paper: bool, settings: dict[str, Any]) -> AttackConfig:
    settings["labelled"] = not settings.pop("no_labels")
    cfg = nipa.Config.paper(**settings) if paper else nipa.Config(**settings)
    if method.startswith("nipa"):
        return dataclasses.replace(cfg, choose_labels=method == "nipa")
    return AttackConfig(**{f.name: getattr(cfg, f.name) for f in dataclasses.fields(AttackConfig)})


def _summary(report: dict[str, Any]) -> str:
    plain, balanced = (
        [report[f"{name}_{metric}"] for name in VICTIMS]
        for metric in ("accuracy", "balanced_accuracy")
    )
    lines = [
        f"injected {report['injected_nodes']} nodes and {report['injected_edges']} edges",
        f"test accuracy, mean of {len(report['accuracy_by_seed']['clean'])} fresh GCNs "
        f"(the majority rate is {report['majority_rate']:.4f}):",
        *map("  {:<9}{:.4f}   balanced {:.4f}".format, VICTIMS, plain, balanced),
        *[NO_BETTER] * (not report["beats_guessing"]),
        f"{report['method']} costs {100 * (plain[0] - plain[-1]):z.1f} points, "
        f"and {100 * (balanced[0] - balanced[-1]):z.1f} of balanced accuracy",
    ]
    return "\n".join(lines)
