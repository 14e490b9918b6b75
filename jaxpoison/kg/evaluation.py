"""What a poison does to its targets in victims trained from scratch."""

import dataclasses
import functools
import shutil
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from scipy.special import stdtrit

from jaxpoison.errors import require
from jaxpoison.kg.additions import Additions
from jaxpoison.kg.config import Goal
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.recipe import Callback, Defence, Recipe
from jaxpoison.kg.scorer import ModelChoice
from jaxpoison.kg.victim import Training
from jaxpoison.progress import progress_bar
from jaxpoison.seeding import MOST_SEEDS, victim_keys
from jaxpoison.storage.checkpoints import Checkpoint, Folder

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
class Effect:
    """One metric's mean over targets and seeds, and what the poison took from it.

    Attributes:
        drop: clean less poisoned; negative where the poison raised the metric.
        interval: 95%, for the drop, over both targets and seeds.
        noise: the drop that retraining alone stays within, 95 times in 100.
    """

    clean: float
    poisoned: float
    drop: float
    interval: tuple[float, float]
    noise: float
    within_noise: bool

    @classmethod
    def between(cls, clean: np.ndarray, poisoned: np.ndarray) -> Self:
        """From `[seeds, targets]` values on paired seeds."""
        drops = clean.astype(np.float64) - poisoned
        drop = float(drops.mean())
        half = float(np.hypot(_half_width(drops.mean(axis=0)), _half_width(drops.mean(axis=1))))
        # A few seeds' means can agree by luck, so the targets' own scatter sets a floor.
        floor = 1.96 * np.sqrt(clean.var(axis=0, ddof=1).mean() / clean.size)
        noise = float(np.sqrt(2) * max(_half_width(clean.mean(axis=1)), floor))
        means = float(clean.mean()), float(poisoned.mean())
        return cls(*means, drop, (drop - half, drop + half), noise, abs(drop) <= noise)


def _half_width(values: np.ndarray) -> float:
    """Of Student's 95% interval for the mean. A lone target is not a sample, and adds nothing."""
    count = len(values)
    return stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 0.0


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
        return {name: Effect.between(clean[name], poisoned[name]) for name in clean}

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
    recipe, keys = Recipe(kind, settings, victim, defence), victim_keys(key, seeds)
    drawn = jax.random.key_data(keys).tolist()
    setting = (kg.facts_digest, recipe, drawn, poison.targets.tolist())
    require(
        clean is None or clean.setting == setting,
        "clean comes from an evaluation with other data, targets, victims or seeds",
    )

    def readings(data: KnowledgeGraph) -> Readings:
        rows, seen = [], functools.cache(lambda: recipe.seen(data))
        for key in keys:
            saved = Checkpoint(checkpoint, "readings", key, data, recipe, poison.targets)
            # The victim's own checkpoint is large, and of no use once it has been read.
            folder = saved.path and saved.path.with_suffix("")
            read = functools.partial(recipe.read, key, seen, data, poison.targets, folder)
            rows.append(saved.remember(read))
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            bar.update()
        scores, raw, filtered = map(np.stack, zip(*rows, strict=True))
        return Readings(scores, raw, filtered, setting)

    fits = seeds * ((clean is None) + bool(len(poison.facts)))
    with progress_bar("retraining", fits, progress and fits > 0, unit="victim") as bar:
        clean = clean or readings(kg)
        poisoned = readings(kg.with_facts(poison.facts)) if len(poison.facts) else clean
    return Evaluation(clean, poisoned, poison.goal)


def require_seeds(seeds: int) -> None:
    require(seeds >= 2, f"seeds must be at least 2, to tell an effect from noise, not {seeds}")
    require(seeds <= MOST_SEEDS, f"seeds must be at most {MOST_SEEDS:,}, not {seeds}")
