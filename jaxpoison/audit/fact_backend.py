"""The audit of a knowledge graph."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy.stats import rankdata

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.seeding import host_rng, victim_keys
from jaxpoison.audit.backend import (
    AuditBackend,
    Measurement,
    Points,
    Tables,
    Terms,
    Trial,
    TunedDefence,
)
from jaxpoison.audit.config import Config
from jaxpoison.audit.report import fact_risks
from jaxpoison.audit.report.picture import Picture
from jaxpoison.kg.attacks.budget import target_budgets
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import VICTIM, AttackContext
from jaxpoison.kg.attacks.targets import eligible_targets
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences.detectors import DETECTORS
from jaxpoison.kg.models.calibration import calibration_facts
from jaxpoison.kg.models.custom import model_of
from jaxpoison.kg.models.ranking import guessing_mrr
from jaxpoison.kg.models.spec import VictimSpec
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Training, Victim

USUAL_BUDGETS = (0.25, 0.5, 1.0)
# A default RATA run plays 100 episodes; these keep an audit's dozen attacks to minutes.
FIRST_EPISODES, LATER_EPISODES = 60, 30
MOST_POINTS_COST = 1.5  # of validation Hits@10, that a setting may cost and still count as cheap
QUALITY_FACTS = 1000
STAND_INS: Any = ("transe", "distmult", "complex", "rotate")
ON_TARGETS, HELD_OUT = "filtered MRR on the targets", "filtered MRR on held-out facts"
TRANSFERRED = (
    "The attacker cannot look into {victim}, which is a callback. It attacks the built-in {model}, "
    "whose scores are the most alike, and that poison is transferred. One that knew the model may "
    "do more harm: to audit that, give it as a kg.Scorer."
)


class FactBackend(AuditBackend):
    wing = "facts"

    def __init__(self, key: Array, kg: KnowledgeGraph, cfg: Config, checkpoint: Folder) -> None:
        super().__init__(key, kg, cfg, checkpoint)
        self.budgets = sorted({*(USUAL_BUDGETS if cfg.budgets is None else cfg.budgets)})
        spec, *_ = (self._spec(name, None) for name in self.victims)
        targets, rng = cfg.targets, host_rng(key)
        if targets is None:
            count = min(max(len(kg.entities) // 4, 5), 100)
            targets = min(count, len(eligible_targets(rng, kg, AttackConfig())))
        victim = None if spec.callback is None else self._closest_model(spec)
        attack_cfg = AttackConfig(model=victim.kind if victim else spec.model, targets=targets)
        self.context = AttackContext.of(key, kg, attack_cfg, victim, checkpoint=checkpoint)
        held_out = kg.valid, kg.test if len(kg.test) else kg.valid
        self._valid, self._test = (rng.permutation(facts)[:QUALITY_FACTS] for facts in held_out)
        near = kg.valid[np.isin(kg.valid[:, ::2], self.context.anchors).any(axis=1)]
        self._near = rng.permutation(near)[:QUALITY_FACTS] if len(near) else self._valid
        self._suspicion = functools.cache(self._detect)
        self.guessing = {
            HELD_OUT: 100 * guessing_mrr(kg, self._test),
            ON_TARGETS: 100 * guessing_mrr(kg, self.context.targets).mean(),
        }
        threat_model, caveat = self._threat_model(attack_cfg.threat_model), ""
        if victim:
            caveat = TRANSFERRED.format(victim=self.main, model=victim.name)
            knows = f"the training and validation facts, and some of {self.main}'s scores"
            threat_model = dataclasses.replace(threat_model, knowledge=knows)
        self.terms = Terms(
            attack=self.attack,
            metric=ON_TARGETS,
            quality="filtered Hits@10 on " + ("test" if len(kg.test) else "validation") + " facts",
            budget="risk, as a share of what direct-add spends",
            budget_phrase=lambda row: f"{100 * row['budget']:.3g}% of direct-add's risk",
            suspect="facts",
            subject=f"a knowledge graph of {len(kg.entities):,} entities, {len(kg.relations):,} "
            f"relations and {len(kg.train):,} training facts, "
            f"with {len(self.context.targets)} targets",
            threat_model=threat_model,
            attacks=self.descriptions,
            caveat=caveat,
        )

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], bool]:
        return {name: self._suspicion(name, trial) for name in DETECTORS}, True

    def at_risk(self, trials: Sequence[Trial], worst: Trial) -> tuple[Tables, Picture]:
        mrr = (self.measure(self.main, None, it).test.attacked.mean((0, 1)) for it in (None, worst))
        context, found, (before, after) = self.context, self.outcome(worst), mrr
        tables = {"targets": fact_risks.targets(context, found, before, after)}
        return tables, fact_risks.picture(worst.attack, context, found, before - after)

    @functools.cached_property
    def _whole_budgets(self) -> np.ndarray:
        return target_budgets(self.context)

    def _settings(self, budget: float, is_first: bool) -> dict[str, Any]:
        episodes = self.cfg.episodes or (FIRST_EPISODES if is_first else LATER_EPISODES)
        about = {"model": self.context.victim.kind, "targets": self.context.targets}
        return about | {"budget": budget * self._whole_budgets, "episodes": episodes}

    def _attack_options(self, trial: Trial) -> dict[str, Any]:
        """The agent's later attacks go on from the policy of its first."""
        first, options = Trial(self.attack, self.budgets[0]), {"victim": self.context.victim}
        is_later = self._methods[trial.attack].entry.name == self.attack and trial != first
        policy = self.outcome(first)["policy"] if is_later else None
        return options | ({"policy": policy} if policy else {})

    def _record(self, poison: Any) -> dict[str, Any]:
        size = poison.size() | {"held_out": poison.held_out(self.data).sum()}
        own = {name: getattr(poison, name) for name in ("facts", "target", "risk")}
        train = poison.apply(self.data).train
        return own | {"train": train, "touched": poison.touched(self.data), "size": size}

    def _restore(self, outcome: dict[str, Any]) -> KnowledgeGraph:
        return self.data.with_training(outcome["train"])

    def _closest_model(self, spec: VictimSpec) -> Victim:
        """The built-in one that orders true and corrupted facts most as the callback does."""
        key, kg = jax.random.fold_in(self.key, VICTIM), self.data
        probes = calibration_facts(host_rng(key), kg)

        def ranks(score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            return np.concatenate([rankdata(score(facts)) for facts in probes])

        theirs = ranks(spec.called(key, spec.seen(kg)))
        models = (fit(key, kg, name, checkpoint=self.checkpoint) for name in STAND_INS)
        return min(models, key=lambda model: np.square(ranks(model.score) - theirs).sum())

    def _detect(self, name: str, trial: Trial | None) -> np.ndarray:
        data = self.poisoned(trial)
        return Checkpoint(self.checkpoint, name, data).remember(lambda: DETECTORS[name](data))

    def _spec(self, name: str, defence: Any) -> VictimSpec:
        if callable(victim := self.victims[name]):
            return VictimSpec("transe", Training(), victim, defence)
        model_of(victim)
        return VictimSpec(victim, Training(), None, defence)

    def _seen(self, spec: VictimSpec, trial: Trial | None) -> KnowledgeGraph:
        """A defence that filters by a detector shares its scores among settings and victims."""
        data, defence = self.poisoned(trial), spec.defence
        if defence is not None and hasattr(defence, "keep") and hasattr(defence, "detector"):
            data = defence.keep(data, self._suspicion(defence.detector, trial))
            spec = dataclasses.replace(spec, defence=None)
        return spec.seen(data)

    def _merit(self, tuned: TunedDefence) -> tuple[float, float]:
        """On validation facts: being cheap on clean data, then MRR near the attacked targets."""
        keys, trials = victim_keys(self.key, 1), (None, Trial(self.attack, self.budgets[-1]))
        clean, attacked = (self._measure(self.main, tuned.defence, it, keys) for it in trials)
        bare = self.measure(self.main, None, None).validation.quality[:1]
        cost = (bare - clean.validation.quality).mean()
        return -max(cost, MOST_POINTS_COST), attacked.validation.attacked.mean()

    def _measure(self, victim: str, defence: Any, trial: Trial | None, keys: Array) -> Measurement:
        spec, targets = self._spec(victim, defence), self.context.targets
        known = self.data.with_facts(self.outcome(trial)["facts"]) if trial else self.data
        # Validation ranks guide choices, so no test fact may filter them.
        blind = known.with_parts(known.train, known.valid, known.test[:0])
        queries = [
            (known, np.concatenate([targets, self._test])),
            (blind, np.concatenate([self._near, self._valid])),
        ]
        data, seen = self.poisoned(trial), functools.partial(self._seen, spec, trial)
        scores, _, test, _, _, valid = spec.read_each(
            keys, data, queries, self.checkpoint, seen=seen
        )
        on_targets, held_out = np.split(100 * (1 / test).mean(axis=1), [len(targets)], axis=1)
        skill = {HELD_OUT: held_out, ON_TARGETS: on_targets.mean(axis=1, keepdims=True)}
        both = _points(test, len(targets)), _points(valid, len(self._near))
        return Measurement(*both, skill, scores[:, : len(targets)])


def _points(ranks: np.ndarray, attacked: int) -> Points:
    """MRR of the first `attacked` facts and Hits@10 of the rest, from `[seeds, 2, facts]` ranks."""
    parts = 1 / ranks[..., :attacked], ranks[..., attacked:] <= 10
    return Points(*(100 * each.mean(axis=1, keepdims=True) for each in parts))
