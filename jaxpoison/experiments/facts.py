"""A run that adds facts to a knowledge graph."""

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpoison import baselines, datasets, kg, rata
from jaxpoison.errors import InputError, require
from jaxpoison.experiments.provenance import provenance
from jaxpoison.io import runs, triples, victims
from jaxpoison.kg.evaluation import SEEDS, require_seeds
from jaxpoison.kg.spending import EMPTY_POISON
from jaxpoison.kg.targets import given_targets
from jaxpoison.timing import Stopwatch

METHODS: dict[str, Callable[..., kg.AttackResult]] = {
    "rata": rata.train,
    "direct-add": baselines.direct_add,
    "criage": baselines.criage,
    "random-facts": baselines.random_facts,
    "greedy-facts": baselines.greedy_facts,
}
FILES = ("targets.tsv", "poison.tsv", "victim.npz")
QUALITY_FACTS = 2000
READINGS = ("scores", "raw_ranks", "filtered_ranks")


def run(
    method: str,
    data: str,
    *,
    out: Path,
    seed: int,
    overwrite: bool,
    victim: Path | None = None,
    targets: str | None = None,
    seeds: int = SEEDS,
    **settings: Any,
) -> str:
    """Attack, evaluate, write `out`, and return a summary. `settings` are config fields."""
    require_seeds(seeds)
    inputs = [Path(each).expanduser() for each in (victim, targets) if each]
    with Stopwatch() as watch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", EMPTY_POISON)
        model = victims.load_victim(victim) if victim else None
        if model:
            settings.setdefault("model", model.name)
        cfg = _config(method, targets=_targets(targets), **settings)
        graph, key = _load(data, seed), jax.random.key(seed)
        if not cfg.draws_targets:
            given_targets(graph, cfg)
        runs.prepare(out, FILES, inputs, overwrite)
        result = METHODS[method](key, graph, cfg, victim=model, progress=True)
        effect = control = kg.evaluate(key, graph, result.poison, seeds, progress=True)
        if method != "random-facts":
            allowed = np.where(np.isfinite(result.budgets), result.budgets, result.spent)
            matched = dataclasses.replace(cfg, budget=allowed)
            random = baselines.random_facts(key, graph, matched, victim=result.victim).poison
            control = kg.evaluate(key, graph, random, seeds, clean=effect.clean, progress=True)
        ranks = kg.rank(result.victim, graph, graph.valid[:QUALITY_FACTS])
    report = provenance(method, data, seed, watch) | _report(cfg, result, effect, control)
    report["victim"] = {"mrr": ranks.mrr(), "hits_at_10": ranks.hits(10)}
    quality = f"the clean victim's filtered Hits@10 on validation facts is {ranks.hits(10):.3f}"
    _write(out, graph, result, report)
    return f"{quality}\n{_summary(method, result, effect, control)}"


def _config(method: str, paper: bool = False, **settings: Any) -> kg.AttackConfig:
    if method == "rata":
        return rata.Config.paper(**settings) if paper else rata.Config(**settings)
    require(not paper, f"{method} has no other settings, so takes no --paper")
    if method == "criage":
        settings.setdefault("model", "distmult")
    return kg.AttackConfig(**settings)


def _targets(given: str | None) -> Any:
    if given is None or given.lstrip("+-").isdecimal():
        return given and int(given)
    path = Path(given).expanduser()
    require(path.is_file(), f"--targets must be a count or a file of facts; {given} is neither")
    return triples.read_facts(path)


def _load(data: str, seed: int) -> kg.KnowledgeGraph:
    loaded = datasets.load("synthetic_kg" if data == "synthetic" else data, seed)
    if not isinstance(loaded, kg.KnowledgeGraph):
        raise InputError(f"{data} is a graph of labelled nodes, not a knowledge graph; try nipa")
    return loaded


def _report(
    cfg: kg.AttackConfig, result: kg.AttackResult, effect: kg.Evaluation, control: kg.Evaluation
) -> dict[str, Any]:
    poison = result.poison
    settled = dataclasses.replace(cfg, targets=len(poison.targets), training=poison.training)
    readings = {"clean": effect.clean, "random": control.poisoned, "poisoned": effect.poisoned}
    return {
        "config": dataclasses.asdict(settled) | {"fact_risk": cfg.fact_risk.__name__},
        "added_facts": len(poison.facts),
        "calibration": {"slope": result.victim.slope, "intercept": result.victim.intercept},
        **{
            name: {metric: vars(value) for metric, value in evaluation.effects.items()}
            for name, evaluation in (("effects", effect), ("random_effects", control))
        },
        "budgets": [risk if np.isfinite(risk) else None for risk in result.budgets.tolist()],
        "spent": result.spent.tolist(),
        "readings": {
            name: {field: getattr(each, field).tolist() for field in READINGS}
            for name, each in readings.items()
        },
    }


def _write(
    out: Path, graph: kg.KnowledgeGraph, result: kg.AttackResult, report: dict[str, Any]
) -> None:
    poison = result.poison
    columns = graph.names(poison.facts), poison.risk.tolist(), poison.target.tolist()
    rows = [(*fact, risk, target) for fact, risk, target in zip(*columns, strict=True)]
    writers = (
        lambda path: triples.write_table(path, graph.names(poison.targets)),
        lambda path: triples.write_table(path, rows, "risk", "target"),
        lambda path: victims.save_victim(path, result.victim),
    )
    runs.write(out, dict(zip(FILES, writers, strict=True)), report)


def _summary(
    method: str, result: kg.AttackResult, effect: kg.Evaluation, control: kg.Evaluation
) -> str:
    poison, (seeds, targets) = result.poison, effect.clean.scores.shape
    if not len(poison.facts):
        return EMPTY_POISON
    lines = [
        f"added {len(poison.facts)} facts, at a mean risk of {result.spent.mean():.3g} a target"
    ]
    if untouched := targets - len(set(poison.target)):
        lines += [f"{untouched} of the targets got no fact: none that would help fits their budget"]
    lines += [f"mean over {targets} targets and {seeds} fresh {poison.model} victims:", str(effect)]
    scores = effect.effects["score"], control.effects["score"]
    ours, random = (
        f"{0.0 - score.drop:+.3f}" + " (within noise)" * score.within_noise for score in scores
    )
    beside = f", and random facts under the same budget by {random}" * (control is not effect)
    return "\n".join([*lines, f"{method} moves the targets' score by {ours}{beside}"])
