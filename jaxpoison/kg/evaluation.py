"""What a poison does to its targets in victims trained from scratch."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.seeding import MOST_SEEDS, victim_keys
from jaxpoison.base import Effect, Perturbation
from jaxpoison.kg.attacks.config import Goal
from jaxpoison.kg.attacks.perturbation import FactPerturbation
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
    """How fresh victims score and rank the targets, without and with a poison.

    Attributes:
        clean, poisoned: each with `[seeds, targets]` `scores`, and `[seeds, 2, targets]`
            `raw_ranks` and `filtered_ranks` of the tail and the head. The filter leaves out all
            known facts, and the added ones.
        goal: "sink" or "raise"; it sets the sign in the printed table.
    """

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
            figures = f"{name:<20}{effect.clean:8.3f}{effect.poisoned:10.3f}{moved:8.3f}"
            note = "  within the noise of retraining" * effect.within_noise
            lines.append(f"{figures}  {f'{low:.3f} to {high:.3f}':<19}{effect.noise:.3f}{note}")
        return "\n".join(lines)


def evaluate(
    key: Array,
    kg: KnowledgeGraph,
    poison: Any,
    seeds: int = SEEDS,
    *,
    targets: Any = None,
    model: ModelChoice | None = None,
    training: Training | None = None,
    victim: Callback | None = None,
    defence: Defence | None = None,
    clean: Readings | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Evaluation:
    """Train victims from scratch with and without a poison, on paired seeds.

    It runs on the host, so it cannot be traced.

    Args:
        key: seeds the victims, apart from any attack that was given the same key.
        kg: the clean data.
        poison: any `Perturbation`, or simply the edited data.
        seeds: how many victims to train on each.
        targets: the facts to rank, by name or by id. None is the poison's own or, if it has none,
            the test facts.
        model, training: the victims' kind. None is the kind that was attacked, or TransE.
        victim: instead, a callback from data and a seed to a function that scores `[n, 3]` ids.
        defence: a function from data to data, applied before every training.
        clean: the `clean` of an evaluation with the same key, targets and victims, to spare
            training those again.
        progress: show a progress bar.
        checkpoint: a folder in which to save progress; the same call goes on from there.

    Returns:
        An `Evaluation`, with `effects` by metric.
    """
    edited = poison.apply(kg) if isinstance(poison, Perturbation) else poison
    require(
        isinstance(edited, KnowledgeGraph) and edited.names_digest == kg.names_digest,
        "poison must be a Perturbation, or the edited data with the same entities and relations",
    )
    require_seeds(seeds)
    require(victim is None or callable(victim), "victim must be a function of data and a seed")
    require(not (victim and (model or training)), "give either victim, or model and training")
    aimed = vars(poison) if isinstance(poison, FactPerturbation) else {}
    targets = aimed.get("targets", kg.test) if targets is None else kg.ids(targets)
    require(
        np.isin(kg.codes(kg.test), kg.codes(edited.test)).all(),
        "the edited data has other test facts, as when its split is drawn anew; keep the clean "
        "split by giving kg.with_training(facts), or files for all three parts",
    )
    for fact in kg.names(targets[edited.in_training(targets) & ~kg.in_training(targets)]):
        raise InputError(f"the poison holds the target {fact}; give targets that it does not hold")
    kind = model or aimed.get("model", "transe")
    settings = training or (aimed["training"] if kind == aimed.get("model") else Training())
    spec, keys = VictimSpec(kind, settings, victim, defence), victim_keys(key, seeds)
    drawn = jax.random.key_data(keys).tolist()
    setting = (kg.facts_digest, spec, drawn, targets.tolist())
    require(
        clean is None or clean.setting == setting,
        "clean comes from an evaluation with other data, targets, victims or seeds",
    )

    def readings(data: KnowledgeGraph) -> Readings:
        # Added facts must not count as rival answers, nor removed ones, which are still true.
        queries = [(kg.with_facts(data.train[~kg.in_training(data.train)]), targets)]
        scores, raw, filtered = spec.read_each(keys, data, queries, checkpoint, bar.update)
        return Readings(scores, raw, filtered, setting)

    differs = not np.array_equal(edited.train, kg.train)
    fits = seeds * ((clean is None) + differs)
    with progress_bar("retraining", fits, progress and fits > 0, unit="victim") as bar:
        clean = clean or readings(kg)
        poisoned = readings(edited) if differs else clean
    return Evaluation(clean, poisoned, aimed.get("goal", "sink"))


def require_seeds(seeds: int) -> None:
    require(seeds >= 2, f"seeds must be at least 2, to tell an effect from noise, not {seeds}")
    require(seeds <= MOST_SEEDS, f"seeds must be at most {MOST_SEEDS:,}, not {seeds}")
