"""The audit of a knowledge graph."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.seeding import host_rng
from jaxpoison.audit.backend import Points, Reading, Row, Seeds, Terms, Trial, TunedDefence
from jaxpoison.audit.config import Config, chosen, options_of
from jaxpoison.audit.fact_attacks import ALONE, DESCRIPTIONS, DIRECT, RATA, Attacks
from jaxpoison.audit.report import fact_risks
from jaxpoison.audit.report.picture import Picture
from jaxpoison.audit.transfer import closest_model
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.targets import eligible_targets
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences.bursts import Bursts
from jaxpoison.kg.defences.detectors import DETECTORS
from jaxpoison.kg.defences.moderator import Moderator
from jaxpoison.kg.models.custom import model_of
from jaxpoison.kg.models.ranking import guessing_mrr
from jaxpoison.kg.models.scoring import MODELS
from jaxpoison.kg.models.spec import VictimSpec
from jaxpoison.kg.models.victim import Training

USUAL_BUDGETS, USUAL_VICTIMS = (0.25, 0.5, 1.0), ("transe", "distmult", "rotate")
DEFENCES = {
    "moderator": [Moderator(share) for share in (0.03, 0.005)],
    "bursts": [Bursts(0.07, 16), Bursts(0.03, 4)],
}
MOST_POINTS_COST = 1.5
QUALITY_FACTS = 1000
KNOWN = (
    "The attacker knows the training and validation facts and how the victim is trained, but not "
    "its seed."
)
TRANSFERRED = (
    "The attacker cannot look into {victim}, which is a callback. It attacks the built-in {model}, "
    "whose scores are the most alike, and that poison is transferred. One that knew the model may "
    "do more harm: to audit that, give it as a kg.Scorer."
)
ON_TARGETS, HELD_OUT = "filtered MRR on the targets", "filtered MRR on held-out facts"
THREAT_MODEL = (
    "It adds up to 50 facts about each target's two entities, and removes none.",
    "A fact's risk is the chance that a clean model finds it false. The budget for a target is a "
    "share of the risk that direct-add spends on it.",
    "The validation facts are trusted. Defences are tuned on them, and never see a test fact.",
)


class FactBackend:
    def __init__(self, key: Array, kg: KnowledgeGraph, cfg: Config, checkpoint: Folder) -> None:
        self.kg, self._checkpoint, self.seeds = kg, checkpoint, Seeds(key, cfg.seeds)
        self.budgets = sorted({*(USUAL_BUDGETS if cfg.budgets is None else cfg.budgets)})
        names = USUAL_VICTIMS if cfg.victims is None else cfg.victims
        self.victims = chosen("victims", names, {name: name for name in MODELS})
        defences = chosen("defences", cfg.defences, DEFENCES)
        self._defences = {name: options_of(given) for name, given in defences.items()}
        self._main, rng = next(iter(self.victims)), host_rng(key)
        specs = [self._recipe(name, None) for name in self.victims]
        targets = cfg.targets
        if targets is None:
            count = min(max(len(kg.entities) // 4, 5), 100)
            targets = min(count, len(eligible_targets(rng, kg, AttackConfig())))
        model, victim, caveat = specs[0].model, None, ""
        if specs[0].callback is not None:
            victim = closest_model(key, kg, specs[0], checkpoint)
            model, caveat = victim.kind, TRANSFERRED.format(victim=self._main, model=victim.name)
        attack_cfg = AttackConfig(model=model, targets=targets)
        self._scene = AttackContext.of(key, kg, attack_cfg, victim, checkpoint=checkpoint)
        first = Trial(RATA, self.budgets[0])
        self._attacks = Attacks(key, self._scene, first, cfg.episodes, checkpoint)
        self._valid, self._test = (
            rng.permutation(it)[:QUALITY_FACTS]
            for it in (kg.valid, kg.test if len(kg.test) else kg.valid)
        )
        near = kg.valid[np.isin(kg.valid[:, ::2], self._scene.anchors).any(axis=1)]
        self._near = rng.permutation(near)[:QUALITY_FACTS] if len(near) else self._valid
        self.guessing: dict[str, Any] = {
            HELD_OUT: 100 * guessing_mrr(kg, self._test),
            ON_TARGETS: 100 * guessing_mrr(kg, self._scene.targets).mean(),
        }
        self.variants = [DIRECT]
        self._descriptions = dict(DESCRIPTIONS)
        self.terms = Terms(
            attack=RATA,
            metric=ON_TARGETS,
            quality="filtered Hits@10 on " + ("test" if len(kg.test) else "validation") + " facts",
            budget="risk, as a share of what direct-add spends",
            budget_phrase=self._phrase,
            suspect="facts",
            subject=f"a knowledge graph of {len(kg.entities):,} entities, {len(kg.relations):,} "
            f"relations and {len(kg.train):,} training facts, "
            f"with {len(self._scene.targets)} targets",
            threat_model=(caveat or KNOWN, *THREAT_MODEL),
            attacks=self._descriptions,
            caveat=caveat,
        )
        self._data = functools.cache(self._poisoned)
        self._suspicion = functools.cache(self._detect)
        self._batch = functools.cache(self._read_batch)

    def guards(self) -> list[TunedDefence]:
        guards = []
        for name, options in self._defences.items():
            defence = max(options, key=self._merit) if len(options) > 1 else options[0]
            guard = TunedDefence(name, defence)
            if isinstance(defence, Moderator):
                how = "nearest: the agent has it in the loop, but judges by its own model"
                guard = TunedDefence(name, defence, attack := f"rata-vs-{name}", how)
                self._attacks.moderators[attack] = defence.share
            elif isinstance(defence, Bursts):
                how = (
                    "nearest: rata's facts, one for each pair, so that the defence repeats them too"
                )
                guard = TunedDefence(name, defence, ALONE, how)
            if guard.in_loop:
                self._descriptions[guard.in_loop] = f"rata, knowing of the {name} defence"
            guards.append(guard)
        return guards

    def size(self, trial: Trial) -> Row:
        found = self._attacks.outcome(trial)
        counts = {"facts": len(found["facts"]), "held_out": int(found["held_out"].sum())}
        return counts | {"risk": float(found["spent"].mean())}

    def read(self, victim: str, guard: TunedDefence | None, trial: Trial | None) -> Reading:
        batches = (self._batch(victim, guard, trial, i) for i in range(len(self.seeds.batches)))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        scores = {name: self._suspicion(name, trial) for name in DETECTORS}
        is_poison = np.arange(len(self._data(trial).train)) >= len(self.kg.train)
        return scores, is_poison, np.ones_like(is_poison)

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

    def _recipe(self, name: str, defence: Any) -> VictimSpec:
        if callable(victim := self.victims[name]):
            return VictimSpec("transe", Training(), victim, defence)
        model_of(victim)
        return VictimSpec(victim, Training(), None, defence)

    def _seen(self, spec: VictimSpec, trial: Trial | None) -> KnowledgeGraph:
        """The moderator's scores serve all its thresholds and victims."""
        data, defence = self._data(trial), spec.defence
        if isinstance(defence, Moderator):
            data = defence.keep(data, self._suspicion("implausibility", trial))
            spec = dataclasses.replace(spec, defence=None)
        return spec.seen(data)

    def _merit(self, defence: Any) -> tuple[float, float]:
        """On validation facts: being cheap on clean data, then MRR near the attacked targets."""
        keys, trial = self.seeds.batches[0][:1], Trial(RATA, self.budgets[-1])
        clean, attacked = (self._read(self._main, defence, it, keys) for it in (None, trial))
        bare = self.read(self._main, None, None).validation.quality[:1]
        cost = (bare - clean.validation.quality).mean()
        return -max(cost, MOST_POINTS_COST), attacked.validation.attacked.mean()

    def _read_batch(
        self, victim: str, guard: TunedDefence | None, trial: Trial | None, batch: int
    ) -> Reading:
        defence = guard.defence if guard else None
        return self._read(victim, defence, trial, self.seeds.batches[batch])

    def _read(self, victim: str, defence: Any, trial: Trial | None, keys: Array) -> Reading:
        spec, data, targets = (
            self._recipe(victim, defence),
            self._data(trial),
            self._scene.targets,
        )
        # Validation ranks guide choices, so no test fact may filter them.
        blind = data.with_parts(data.train, data.valid, data.test[:0])
        queries = [
            (data, np.concatenate([targets, self._test])),
            (blind, np.concatenate([self._near, self._valid])),
        ]
        seen = functools.cache(lambda: self._seen(spec, trial))
        scores, _, test, _, _, valid = spec.read_each(keys, seen, queries, self._checkpoint)
        mrr = 100 * (1 / test).mean(axis=1)
        skill = {
            HELD_OUT: mrr[:, len(targets) :],
            ON_TARGETS: mrr[:, : len(targets)].mean(axis=1, keepdims=True),
        }
        both = _points(test, len(targets)), _points(valid, len(self._near))
        return Reading(*both, skill, scores[:, : len(targets)])


def _points(ranks: np.ndarray, attacked: int) -> Points:
    """MRR of the first `attacked` facts and Hits@10 of the rest, from `[seeds, 2, facts]` ranks."""
    parts = 1 / ranks[..., :attacked], ranks[..., attacked:] <= 10
    return Points(*(100 * each.mean(axis=1, keepdims=True) for each in parts))
