"""The attacks that an audit makes on facts. One policy is trained, and each then tunes it."""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
from jax import Array

from jaxpoison import baselines, rata
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison.audit.backend import RANDOM, Trial
from jaxpoison.kg.attacks.budget import EMPTY_POISON, conclude, target_budgets
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.data.graph import first_occurrences

RATA, DIRECT, ALONE = "rata", "direct-add", "rata-vs-bursts"
DESCRIPTIONS = {
    RANDOM: "random facts about each target's two entities: the control",
    RATA: "up to 50 low-risk facts for each target, chosen by a learning agent",
    DIRECT: "the five most harmful facts by a gradient, whatever their risk",
}
FIRST_EPISODES, LATER_EPISODES = 60, 30


@dataclasses.dataclass(frozen=True, eq=False)
class Attacks:
    key: Array
    context: AttackContext
    first: Trial
    episodes: int | None
    checkpoint: Folder
    # For an attack with a moderator in its loop, the share of true facts that it would refuse.
    moderators: dict[str, float] = dataclasses.field(default_factory=dict)
    _found: dict[Trial, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def outcome(self, trial: Trial) -> dict[str, Any]:
        """The poison's `facts`, their `target`, which are `held_out`, and the risk `spent`."""
        if trial not in self._found:
            inputs = (
                self.context,
                trial,
                self.first,
                self.episodes,
                self.moderators.get(trial.attack),
            )
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", EMPTY_POISON)
                saved = Checkpoint(self.checkpoint, "poison", *inputs)
                self._found[trial] = saved.remember(lambda: self._attack(trial))
        return self._found[trial]

    @functools.cached_property
    def _whole_budgets(self) -> np.ndarray:
        return target_budgets(self.context)

    def _attack(self, trial: Trial) -> dict[str, Any]:
        kg, victim, budgets = (
            self.context.kg,
            self.context.victim,
            trial.budget * self._whole_budgets,
        )
        cfg = rata.Config(model=victim.kind, targets=self.context.targets, budget=budgets)
        result: Any
        if trial.attack in (RANDOM, DIRECT):
            method = baselines.random_facts if trial.attack == RANDOM else baselines.direct_add
            result = method(self.key, kg, cfg, victim=victim)
        elif trial.attack == ALONE:
            result = self._one_for_each_pair(self.outcome(Trial(RATA, trial.budget)), budgets)
        else:
            result = self._learn(trial, cfg)
        found = {
            "facts": result.poison.facts,
            "target": result.poison.target,
            "spent": result.spent,
            "held_out": result.poison.held_out(kg),
        }
        return found | {"policy": getattr(result, "policy", None)}

    def _learn(self, trial: Trial, cfg: rata.Config) -> rata.Result:
        kg, victim, is_first = self.context.kg, self.context.victim, trial == self.first
        episodes = self.episodes or (FIRST_EPISODES if is_first else LATER_EPISODES)
        cfg = dataclasses.replace(cfg, episodes=episodes)
        if share := self.moderators.get(trial.attack):
            least = float(np.quantile(victim.plausibility(kg.valid), share))
            cfg = dataclasses.replace(cfg, fact_risk=_RiskIfPassed(least))
        policy = None if is_first else self.outcome(self.first)["policy"]
        return rata.train(
            self.key, kg, cfg, victim=victim, policy=policy, checkpoint=self.checkpoint
        )

    def _one_for_each_pair(self, found: dict[str, Any], budgets: np.ndarray) -> Any:
        """Facts without company are what `Bursts` repeats."""
        ends = np.sort(found["facts"][:, ::2], axis=1).astype(np.int64)
        kept = first_occurrences(ends[:, 0] * len(self.context.kg.entities) + ends[:, 1])
        chosen = [found["facts"][kept & (found["target"] == i)] for i in range(len(budgets))]
        return conclude(self.context, budgets, chosen)


@dataclasses.dataclass(frozen=True)
class _RiskIfPassed:
    least: float

    def __call__(self, facts: np.ndarray, plausibility: np.ndarray) -> np.ndarray:
        return np.where(plausibility >= self.least, 1 - plausibility, np.inf)
