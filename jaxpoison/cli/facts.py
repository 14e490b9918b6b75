"""A run that adds facts to a knowledge graph."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpoison import baselines, datasets, kg, rata
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.base import NO_BETTER, beats_guessing
from jaxpoison.hdqn.network import load_policy, save_policy
from jaxpoison.io import formats, runs
from jaxpoison.io.kg import fact_output, triples, victims
from jaxpoison.io.runs import provenance, settings_of
from jaxpoison.kg.attacks.budget import EMPTY_POISON
from jaxpoison.kg.attacks.targets import given_targets
from jaxpoison.kg.evaluation import SEEDS, require_seeds
from jaxpoison.kg.models.ranking import guessing_mrr

METHODS: dict[str, Callable[..., kg.AttackResult]] = {
    "rata": rata.train,
    "direct-add": baselines.direct_add,
    "criage": baselines.criage,
    "random-facts": baselines.random_facts,
    "greedy-facts": baselines.greedy_facts,
}
FILES = ("targets.tsv", "poison.tsv", "victim.npz")
POLICY = "policy.npz"
QUALITY_FACTS = 2000
READINGS = ("scores", "raw_ranks", "filtered_ranks")


def run(
    method: str,
    data: str,
    *,
    out: Path,
    seed: int,
    overwrite: bool,
    columns: dict[str, Any],
    victim: Path | None = None,
    policy: Path | None = None,
    targets: str | None = None,
    seeds: int = SEEDS,
    **settings: Any,
) -> str:
    """Attack, evaluate, write `out`, and return a summary. `settings` are config fields."""
    require_seeds(seeds)
    with Stopwatch() as watch, warnings.catch_warnings(), contextlib.ExitStack() as stack:
        warnings.filterwarnings("ignore", EMPTY_POISON)
        model, weights = victim and victims.load_victim(victim), policy and load_policy(policy)
        if model:
            settings.setdefault("model", model.name)
        if weights:
            settings.setdefault("episodes", 1)
        attack = functools.partial(_reuse, weights) if weights else METHODS[method]
        cfg = _config(method, targets=read_targets(targets), **settings)
        graph, key = _load(data, seed, columns), jax.random.key(seed)
        if not cfg.draws_targets:
            given_targets(graph, cfg)
        files = [*formats.writers(graph), *FILES, *[POLICY] * (method == "rata" and not policy)]
        inputs = [Path(each).expanduser() for each in (victim, policy, targets) if each]
        inputs += formats.files_read(graph, Path(data).expanduser())
        # Targets from a file count as input, which may be edited between two tries.
        listed = None if cfg.draws_targets else cfg.targets
        command = method, key, seeds, dataclasses.replace(cfg, targets=None) if listed else cfg
        identity = command, (graph, listed, model, weights)
        saved = stack.enter_context(runs.running(out, *identity, files, inputs, overwrite))
        result = attack(key, graph, cfg, victim=model, progress=True, checkpoint=saved)
        judge = functools.partial(
            kg.evaluate, key, graph, seeds=seeds, progress=True, checkpoint=saved
        )
        effect = control = judge(result.poison)
        if method != "random-facts":
            allowed = np.where(np.isfinite(result.budgets), result.budgets, result.spent)
            matched = dataclasses.replace(cfg, budget=allowed)
            random = baselines.random_facts(key, graph, matched, victim=result.victim).poison
            control = judge(random, clean=effect.clean)
        ranks = kg.rank(result.victim, graph, graph.valid[:QUALITY_FACTS])
        report = provenance(method, data, seed, watch) | _report(cfg, result, effect, control)
        report["victim"] = {"mrr": ranks.mrr(), "hits_at_10": ranks.hits(10)}
        guess = guessing_mrr(graph, graph.valid[:QUALITY_FACTS])
        report["beats_guessing"] = beats_guessing(100 / ranks.filtered, 100 * guess)
        report["added_held_out"] = held_out = int(result.poison.held_out(graph).sum())
        writers = dict(_writers(graph, result))
        if isinstance(result, rata.Result) and not policy:
            writers[POLICY] = lambda path: save_policy(path, result.policy)
        runs.write(saved, writers, report)
    quality = f"the clean victim's filtered Hits@10 on validation facts is {ranks.hits(10):.3f}"
    lines = [quality, *[NO_BETTER] * (not report["beats_guessing"])]
    return "\n".join([*lines, _summary(method, result, effect, control, held_out)])


def _reuse(policy: Any, key: jax.Array, graph: Any, cfg: Any, **options: Any) -> kg.AttackResult:
    return rata.attack(key, graph, policy, cfg, tries=cfg.episodes, **options)


def _config(
    method: str, paper: bool = False, dim: int | None = None, **settings: Any
) -> kg.AttackConfig:
    settings["training"] = kg.Training(dim=dim)
    if method == "rata":
        return rata.Config.paper(**settings) if paper else rata.Config(**settings)
    require(not paper, f"{method} has no other settings, so takes no --paper")
    if method == "criage":
        settings.setdefault("model", "distmult")
    return kg.AttackConfig(**settings)


def read_targets(given: str | None) -> Any:
    if given is None or given.lstrip("+-").isdecimal():
        return given and int(given)
    path = Path(given).expanduser()
    require(path.is_file(), f"--targets must be a count or a file of facts; {given} is neither")
    return triples.read_facts(path)


def _load(data: str, seed: int, columns: dict[str, Any]) -> kg.KnowledgeGraph:
    loaded = datasets.load(datasets.for_facts(data), seed, **columns)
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
        "config": settings_of(settled),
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


def _writers(graph: kg.KnowledgeGraph, result: kg.AttackResult) -> Writers:
    poison = result.poison
    columns = graph.names(poison.facts), poison.risk.tolist(), poison.target.tolist()
    rows = [(*fact, risk, target) for fact, risk, target in zip(*columns, strict=True)]
    writers = (
        lambda path: fact_output.write_table(path, graph.names(poison.targets)),
        lambda path: fact_output.write_table(path, rows, "risk", "target"),
        lambda path: victims.save_victim(path, result.victim),
    )
    data = formats.writers(graph.with_facts(poison.facts))
    return {**data, **dict(zip(FILES, writers, strict=True))}


def _summary(
    method: str,
    result: kg.AttackResult,
    effect: kg.Evaluation,
    control: kg.Evaluation,
    held_out: int,
) -> str:
    poison, (seeds, targets) = result.poison, effect.clean.scores.shape
    if not len(poison.facts):
        return EMPTY_POISON
    lines = [
        f"added {len(poison.facts)} facts, at a mean risk of {result.spent.mean():.3g} a target"
    ]
    if held_out:
        lines += [f"{held_out} of them are validation or test facts, and so are true"]
    if untouched := targets - len(set(poison.target)):
        lines += [f"{untouched} of the targets got no fact: none that would help fits their budget"]
    lines += [f"mean over {targets} targets and {seeds} fresh {poison.model} victims:", str(effect)]
    scores = effect.effects["score"], control.effects["score"]
    ours, random = (
        f"{0.0 - score.drop:+.3f}" + " (within noise)" * score.within_noise for score in scores
    )
    beside = f", and random facts under the same budget by {random}" * (control is not effect)
    return "\n".join([*lines, f"{method} moves the targets' score by {ours}{beside}"])
