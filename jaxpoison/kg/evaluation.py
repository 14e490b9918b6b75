"""What a poison does to its targets in victims trained from scratch."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.seeding import MOST_SEEDS, victim_keys
from jaxpoison.base import Effect
from jaxpoison.kg.attacks.config import Goal
from jaxpoison.kg.attacks.perturbation import Additions
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.custom import ModelChoice
from jaxpoison.kg.models.spec import Callback, Defence, VictimSpec
from jaxpoison.kg.models.victim import Training

SEEDS = 3


@dataclasses.dataclass(frozen=True)
class Readings:
    """The targets' `[seeds, targets]` scores, and their `[seeds, 2, targets]` ranks."""

    scores: np.ndarray
    raw_ranks: np.ndarray
    filtered_ranks: np.ndarray
    setting: tuple[Any, ...]  # the data, victims and targets, so that readings are not mixed up

    def metrics(self) -> dict[str, np.ndarray]:
        """`[seeds, targets]` values, each higher where the target stands better."""
        values = {"score": self.scores}
        for kind, ranks in (("raw", self.raw_ranks), ("filtered", self.filtered_ranks)):
            values[f"{kind}_mrr"] = (1 / ranks).mean(axis=1)
            values[f"{kind}_hits_at_10"] = (ranks <= 10).mean(axis=1)
        return values


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """Readings without and with a poison. The filtered ranks also leave out the added facts."""

    clean: Readings
    poisoned: Readings
    goal: Goal

    @property
    def effects(self) -> dict[str, Effect]:
        """For `score`, and for `raw_` and `filtered_` `mrr` and `hits_at_10`."""
        clean, poisoned = self.clean.metrics(), self.poisoned.metrics()
        return {
            name: Effect.between(clean[name], poisoned[name], None if name == "score" else 1)
            for name in clean
        }

    def __str__(self) -> str:
        change = "drop" if self.goal == "sink" else "rise"
        sign = 1 if self.goal == "sink" else -1
        lines = [f"{'':20}{'clean':>8}{'poisoned':>10}{change:>8}  {'95% interval':<19}noise"]
        for name, effect in self.effects.items():
            moved = sign * effect.drop + 0.0
            low, high = sorted(sign * end + 0.0 for end in effect.interval)
            lines.append(
                f"{name:<20}{effect.clean:8.3f}{effect.poisoned:10.3f}{moved:8.3f}  "
                f"{f'{low:.3f} to {high:.3f}':<19}{effect.noise:.3f}"
                + "  within the noise of retraining"
                * effect.within_noise
            )
        return "\n".join(lines)


def evaluate(
    key: Array,
    kg: KnowledgeGraph,
    poison: Additions,
    seeds: int = SEEDS,
    *,
    model: ModelChoice | None = None,
    training: Training | None = None,
    victim: Callback | None = None,
    defence: Defence | None = None,
    clean: Readings | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Evaluation:
    """Train victims from scratch with and without `poison`, on paired seeds, after `defence`.

    They are of the kind that was attacked, unless `model` or `training` says otherwise, or `victim`
    trains them: from data and a seed to a function that scores `[n, 3]` ids. `clean`, from an
    evaluation with the same key, targets and victims, saves training those again.
    """
    require(isinstance(poison, Additions), f"poison must be Additions: {type(poison).__name__}")
    require_seeds(seeds)
    require(victim is None or callable(victim), "victim must be a function of data and a seed")
    require(not (victim and (model or training)), "give either victim, or model and training")
    kind = model or poison.model
    settings = training or (poison.training if kind == poison.model else Training())
    spec, keys = VictimSpec(kind, settings, victim, defence), victim_keys(key, seeds)
    drawn = jax.random.key_data(keys).tolist()
    setting = (kg.facts_digest, spec, drawn, poison.targets.tolist())
    require(
        clean is None or clean.setting == setting,
        "clean comes from an evaluation with other data, targets, victims or seeds",
    )

    def readings(data: KnowledgeGraph) -> Readings:
        seen = functools.cache(lambda: spec.seen(data))
        scores, raw, filtered = spec.read_each(
            keys, seen, [(data, poison.targets)], checkpoint, bar.update
        )
        return Readings(scores, raw, filtered, setting)

    fits = seeds * ((clean is None) + bool(len(poison.facts)))
    with progress_bar("retraining", fits, progress and fits > 0, unit="victim") as bar:
        clean = clean or readings(kg)
        poisoned = readings(kg.with_facts(poison.facts)) if len(poison.facts) else clean
    return Evaluation(clean, poisoned, poison.goal)


def require_seeds(seeds: int) -> None:
    require(seeds >= 2, f"seeds must be at least 2, to tell an effect from noise, not {seeds}")
    require(seeds <= MOST_SEEDS, f"seeds must be at most {MOST_SEEDS:,}, not {seeds}")
