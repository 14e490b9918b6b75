"""What `jaxpoison attack` checks, measures and writes for a knowledge graph."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array

from jaxpoison import datasets, kg, registry
from jaxpoison._utils.errors import require
from jaxpoison.base import beats_guessing
from jaxpoison.io import formats, runs
from jaxpoison.io.kg import fact_output, triples, victims
from jaxpoison.kg.attacks.budget import EMPTY_POISON
from jaxpoison.kg.attacks.targets import given_targets
from jaxpoison.kg.evaluation import SEEDS, require_seeds
from jaxpoison.kg.models.ranking import guessing_mrr

FILES = ("targets.tsv", "poison.tsv", "victim.npz")
QUALITY_FACTS = 2000
READINGS = ("scores", "raw_ranks", "filtered_ranks")


class FactRun:
    kind, source = kg.KnowledgeGraph, staticmethod(datasets.for_facts)
    wrong_kind = "{data} is a graph of labelled nodes, not a knowledge graph; try nipa"
    NEED_DATA = ()

    def __init__(self, options: dict[str, Any], replays: bool) -> None:
        self.seeds = options.get("seeds", SEEDS)
        require_seeds(self.seeds)
        path, targets = options.get("victim"), options.get("targets")
        victim = path and victims.load_victim(path)
        self.inputs, self.paths = {"victim": victim}, [path, targets]
        self.settings: dict[str, Any] = {"episodes": 1} if replays else {}
        self.settings |= {"model": victim.kind} if victim else {}
        self.settings |= {name: value for name, value in options.items() if name != "victim"}
        self.settings |= {"targets": read_targets(targets)}
        self.settings |= {"training": kg.Training(dim=options.get("dim"))}
        if "model" in options:
            self.settings["model"] = registry.get(registry.Model, options["model"]).load()()

    def completed(self, key: Array, data: Any) -> dict[str, Any]:
        return self.settings

    def checked_files(self, key: Array, data: Any, cfg: Any) -> list[str]:
        if not cfg.draws_targets:
            given_targets(data, cfg)
        return [*formats.writers(data), *FILES]

    def evaluated(
        self, key: Array, data: Any, cfg: Any, result: Any, method: str, control: Any, saved: Path
    ) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
        """The report, the files' writers and the summary's lines."""
        poison, victim, valid = result.poison, result.victim, data.valid[:QUALITY_FACTS]
        options: Any = {"seeds": self.seeds, "progress": True, "checkpoint": saved}
        judge: Any = functools.partial(kg.evaluate, key, data, **options)
        ours = random = judge(poison)
        if control:
            allowed = np.where(np.isfinite(result.budgets), result.budgets, result.spent)
            matched = dataclasses.replace(cfg, budget=allowed)
            random = judge(
                control.load()(key, data, matched, victim=victim).poison, clean=ours.clean
            )
        ranks, guess = kg.rank(victim, data, valid), guessing_mrr(data, valid)
        settled = dataclasses.replace(cfg, targets=len(poison.targets), training=poison.training)
        readings = {"clean": ours.clean, "random": random.poisoned, "poisoned": ours.poisoned}
        report = {
            "config": runs.settings_of(settled),
            "added_facts": len(poison.facts),
            "added_held_out": int(poison.held_out(data).sum()),
            "calibration": {"slope": victim.slope, "intercept": victim.intercept},
            "effects": {metric: vars(effect) for metric, effect in ours.effects.items()},
            "random_effects": {metric: vars(effect) for metric, effect in random.effects.items()},
            "budgets": [risk if np.isfinite(risk) else None for risk in result.budgets.tolist()],
            "spent": result.spent.tolist(),
            "readings": {
                name: {field: getattr(each, field).tolist() for field in READINGS}
                for name, each in readings.items()
            },
            "victim": {"mrr": ranks.mrr(), "hits_at_10": ranks.hits(10)},
            "beats_guessing": beats_guessing(100 / ranks.filtered, 100 * guess),
        }
        columns = data.names(poison.facts), poison.risk.tolist(), poison.target.tolist()
        rows = [(*fact, risk, target) for fact, risk, target in zip(*columns, strict=True)]
        own = (
            lambda path: fact_output.write_table(path, data.names(poison.targets)),
            lambda path: fact_output.write_table(path, rows, "risk", "target"),
            lambda path: victims.save_victim(path, victim),
        )
        writers = {**formats.writers(poison.apply(data)), **dict(zip(FILES, own, strict=True))}
        quality = f"the clean victim's filtered Hits@10 on validation facts is {ranks.hits(10):.3f}"
        return report, writers, [quality, *_summary(method, poison, ours, random, report)]


def read_targets(given: str | None) -> Any:
    if given is None or given.lstrip("+-").isdecimal():
        return given and int(given)
    path = Path(given).expanduser()
    require(path.is_file(), f"--targets must be a count or a file of facts; {given} is neither")
    return triples.read_facts(path)


def _summary(
    method: str, poison: Any, ours: kg.Evaluation, random: kg.Evaluation, report: dict[str, Any]
) -> list[str]:
    (seeds, targets), size = ours.clean.scores.shape, poison.size()
    if not any(size.values()):
        return [EMPTY_POISON]
    lines = [f"added {size['facts']} facts, at a mean risk of {size['risk']:.3g} a target"]
    if len(poison.removed):
        lines += [f"removed {len(poison.removed)} facts"]
    elif untouched := targets - len(set(poison.target)):
        lines += [f"{untouched} of the targets got no fact: none that would help fits their budget"]
    if report["added_held_out"]:
        lines += [f"{report['added_held_out']} added facts are validation or test facts, so true"]
    lines += [f"mean over {targets} targets and {seeds} fresh {poison.model} victims:", str(ours)]
    moves = [
        f"{0.0 - score.drop:+.3f}" + " (within noise)" * score.within_noise
        for score in (ours.effects["score"], random.effects["score"])
    ]
    beside = f", and random facts under the same budget by {moves[1]}" * (random is not ours)
    return [*lines, f"{method} moves the targets' score by {moves[0]}{beside}"]
