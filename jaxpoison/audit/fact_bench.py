"""The audit of a knowledge graph."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from jaxpoison.audit import fact_risks
from jaxpoison.audit.bench import Guard, Reading, Row, Terms, Trial
from jaxpoison.audit.config import Config, chosen, options_of
from jaxpoison.audit.fact_attacks import ALONE, DESCRIPTIONS, DIRECT, RATA, Attacks
from jaxpoison.audit.picture import Picture
from jaxpoison.kg.config import AttackConfig
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.defences import Bursts, Moderator
from jaxpoison.kg.detectors import DETECTORS
from jaxpoison.kg.recipe import Recipe
from jaxpoison.kg.scene import Scene
from jaxpoison.kg.scorer import model_of
from jaxpoison.kg.scoring import MODELS
from jaxpoison.kg.targets import eligible_targets
from jaxpoison.kg.victim import Training
from jaxpoison.seeding import host_rng, victim_keys
from jaxpoison.storage.checkpoints import Checkpoint, Folder

USUAL_BUDGETS, USUAL_VICTIMS = (0.25, 0.5, 1.0), ("transe", "distmult", "rotate")
DEFENCES = {
    "moderator": [Moderator(share) for share in (0.03, 0.005)],
    "bursts": [Bursts(0.07, 16), Bursts(0.03, 4)],
}
MOST_POINTS_COST = 1.5
QUALITY_FACTS = 1000
THREAT_MODEL = (
    "The attacker knows the training and validation facts and how the victim is trained, but not "
    "its seed.",
    "It adds up to 50 facts about each target's two entities, and removes none.",
    "A fact's risk is the chance that a clean model finds it false. The budget for a target is a "
    "share of the risk that direct-add spends on it.",
    "The validation facts are trusted. Defences are tuned on them, and never see a test fact.",
)


class FactBench:
    def __init__(self, key: Array, kg: KnowledgeGraph, cfg: Config, checkpoint: Folder) -> None:
        self.kg, self._checkpoint, self._keys = kg, checkpoint, victim_keys(key, cfg.seeds)
        self.budgets = sorted({*(USUAL_BUDGETS if cfg.budgets is None else cfg.budgets)})
        names = USUAL_VICTIMS if cfg.victims is None else cfg.victims
        self.victims = chosen("victims", names, {name: name for name in MODELS})
        self._defences = chosen("defences", cfg.defences, DEFENCES)
        self._main, rng = next(iter(self.victims)), host_rng(key)
        recipes = [self._recipe(name, None) for name in self.victims]
        targets = cfg.targets
        if targets is None:
            count = min(max(len(kg.entities) // 4, 5), 100)
            targets = min(count, len(eligible_targets(rng, kg, AttackConfig())))
        attack_cfg = AttackConfig(model=recipes[0].model, targets=targets)
        self._scene = Scene.of(key, kg, attack_cfg, None, checkpoint=checkpoint)
        first = Trial(RATA, self.budgets[0])
        self._attacks = Attacks(key, self._scene, first, cfg.episodes, checkpoint)
        self._valid, self._test = (
            rng.permutation(it)[:QUALITY_FACTS] for it in (kg.valid, kg.test)
        )
        self.variants = [DIRECT]
        self._descriptions = dict(DESCRIPTIONS)
        self.terms = Terms(
            attack=RATA,
            metric="filtered MRR on the targets",
            quality="filtered Hits@10 on " + ("test" if len(kg.test) else "validation") + " facts",
            budget="risk, as a share of what direct-add spends",
            budget_phrase=self._phrase,
            suspect="facts",
            subject=f"a knowledge graph of {len(kg.entities):,} entities, {len(kg.relations):,} "
            f"relations and {len(kg.train):,} training facts, "
            f"with {len(self._scene.targets)} targets",
            threat_model=THREAT_MODEL,
            attacks=self._descriptions,
        )
        self._data = functools.cache(self._poisoned)
        self._suspicion = functools.cache(self._detect)
        self._readings = functools.cache(self._read)

    def guards(self) -> list[Guard]:
        guards = []
        for name, given in self._defences.items():
            options = options_of(given)
            defence = max(options, key=self._merit) if len(options) > 1 else options[0]
            guard = Guard(name, defence)
            if isinstance(defence, Moderator):
                how = "nearest: the agent has it in the loop, but judges by its own model"
                guard = Guard(name, defence, attack := f"rata-vs-{name}", how)
                self._attacks.moderators[attack] = defence.share
            elif isinstance(defence, Bursts):
                how = (
                    "nearest: rata's facts, one for each pair, so that the defence repeats them too"
                )
                guard = Guard(name, defence, ALONE, how)
            if guard.in_loop:
                self._descriptions[guard.in_loop] = f"rata, knowing of the {name} defence"
            guards.append(guard)
        return guards

    def size(self, trial: Trial) -> Row:
        found = self._attacks.outcome(trial)
        return {"facts": len(found["facts"]), "risk": float(found["spent"].mean())}

    def read(self, victim: str, guard: Guard | None, trial: Trial | None) -> Reading:
        return self._readings(victim, guard and guard.defence, trial)

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray]:
        scores = {name: self._suspicion(name, trial) for name in DETECTORS}
        return scores, np.arange(len(self._data(trial).train)) >= len(self.kg.train)

    def particulars(
        self, trials: Sequence[Trial], worst: Trial
    ) -> tuple[dict[str, list[Row]], Picture]:
        clean, attacked = (self.read(self._main, None, trial) for trial in (None, worst))
        found = self._attacks.outcome(worst)
        rows = fact_risks.targets(self._scene, found, clean, attacked)
        return {"targets": rows}, fact_risks.picture(
            self._scene, found, clean, attacked, worst.attack
        )

    def _phrase(self, budget: float) -> str:
        return f"{100 * budget:.3g}% of the risk that direct-add spends"

    def _poisoned(self, trial: Trial | None) -> KnowledgeGraph:
        return self.kg.with_facts(self._attacks.outcome(trial)["facts"]) if trial else self.kg

    def _detect(self, name: str, trial: Trial | None) -> np.ndarray:
        data = self._data(trial)
        return Checkpoint(self._checkpoint, name, data).remember(lambda: DETECTORS[name](data))

    def _recipe(self, name: str, defence: Any) -> Recipe:
        if callable(victim := self.victims[name]):
            return Recipe("transe", Training(), victim, defence)
        model_of(victim)
        return Recipe(victim, Training(), None, defence)

    def _seen(self, recipe: Recipe, trial: Trial | None) -> KnowledgeGraph:
        """The moderator's scores serve all its thresholds and victims."""
        data, defence = self._data(trial), recipe.defence
        if isinstance(defence, Moderator):
            data = defence.keep(data, self._suspicion("implausibility", trial))
            recipe = dataclasses.replace(recipe, defence=None)
        return recipe.seen(data)

    def _ranked(
        self,
        recipe: Recipe,
        trial: Trial | None,
        keys: Array,
        known: KnowledgeGraph,
        facts: np.ndarray,
    ) -> list[np.ndarray]:
        seen = functools.cache(lambda: self._seen(recipe, trial))
        return recipe.read_each(keys, seen, known, facts, self._checkpoint)

    def _merit(self, defence: Any) -> tuple[float, float]:
        """On validation facts: being cheap on clean data, then MRR near the attacked targets."""
        near = self.kg.valid[np.isin(self.kg.valid[:, ::2], self._scene.anchors).any(axis=1)]

        def ranks(defence: Any, trial: Trial | None, facts: np.ndarray) -> np.ndarray:
            data, recipe = self._data(trial), self._recipe(self._main, defence)
            blind = data.with_parts(data.train, data.valid, data.test[:0])
            return self._ranked(recipe, trial, self._keys[:1], blind, facts)[2]

        bare, guarded = (
            100 * (ranks(it, None, self._valid) <= 10).mean() for it in (None, defence)
        )
        attacked = ranks(defence, Trial(RATA, self.budgets[-1]), near if len(near) else self._valid)
        return -max(bare - guarded, MOST_POINTS_COST), (1 / attacked).mean()

    def _read(self, victim: str, defence: Any, trial: Trial | None) -> Reading:
        targets = self._scene.targets
        facts = np.concatenate([targets, self._test if len(self._test) else self._valid])
        recipe, count = self._recipe(victim, defence), len(targets)
        scores, _, ranks = self._ranked(recipe, trial, self._keys, self._data(trial), facts)
        quality = (ranks[..., count:] <= 10).mean(axis=1)
        return Reading(
            100 * (1 / ranks[..., :count]).mean(axis=1), 100 * quality, scores[:, :count]
        )
