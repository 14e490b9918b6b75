"""A poison for a knowledge graph, and what every attack on one returns."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison.kg.attacks.config import AttackConfig, Goal
from jaxpoison.kg.attacks.targets import given_targets
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.custom import ModelChoice
from jaxpoison.kg.models.victim import Training, Victim


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FactPerturbation:
    """A `Perturbation` that may add and remove training facts, with what it is aimed at.

    Attributes:
        facts: `[n, 3]` ids of the added facts' head, relation and tail.
        risk: each added fact's chance of being found false.
        target: each added fact's row in `targets`.
        targets: `[targets, 3]` ids of the facts under attack.
        goal: "sink" or "raise".
        model, training: the kind of victim that was attacked, which `evaluate` trains by default.
        removed: `[m, 3]` ids of training facts to remove.
    """

    facts: np.ndarray
    risk: np.ndarray
    target: np.ndarray
    targets: np.ndarray
    goal: Goal
    model: ModelChoice
    training: Training
    removed: Any = ()

    def apply(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        return kg.with_training(np.concatenate([kg.train[self._kept(kg)], kg.ids(self.facts)]))

    def touched(self, kg: KnowledgeGraph) -> np.ndarray:
        return np.repeat([False, True], [self._kept(kg).sum(), len(self.facts)])

    def size(self) -> dict[str, float]:
        size = {"facts": len(self.facts), "risk": float(self.risk.sum()) / len(self.targets)}
        return size | ({"removed_facts": len(self.removed)} if len(self.removed) else {})

    def held_out(self, kg: KnowledgeGraph) -> np.ndarray:
        """Find the added facts that are known to be true.

        Args:
            kg: the clean data.

        Returns:
            A mask of the added facts that are validation or test facts.
        """
        return np.isin(kg.codes(self.facts), kg.codes(np.concatenate([kg.valid, kg.test])))

    def _kept(self, kg: KnowledgeGraph) -> np.ndarray:
        removed = kg.ids(self.removed)
        for fact in kg.names(removed[~kg.in_training(removed)]):
            raise InputError(f"the removed fact {fact} is no training fact")
        return ~np.isin(kg.codes(kg.train), kg.codes(removed))

    @classmethod
    def create(
        cls,
        kg: KnowledgeGraph,
        facts: Any,
        targets: Any,
        victim: Victim,
        goal: Goal = "sink",
        removed: Any = (),
    ) -> Self:
        """Build the poison of an attack of your own. Facts are given by name or by id.

        Args:
            kg: the clean data.
            facts: those to add. Each counts towards the first target with which it shares an
                entity, or else towards -1.
            targets: the facts under attack.
            victim: a clean model, which sets the added facts' risks.
            goal: "sink" or "raise".
            removed: the training facts to remove.

        Returns:
            The checked poison.
        """
        victim.check_names(kg)
        cfg, facts = AttackConfig(targets=targets, goal=goal), kg.ids(facts)
        require(not cfg.draws_targets, "targets must be a list of facts")
        targets = given_targets(kg, cfg)
        for fact in kg.names(facts[np.isin(kg.codes(facts), kg.codes(targets))]):
            raise InputError(f"the poison holds the target {fact}")
        first = np.full(len(kg.entities), len(targets))
        np.minimum.at(first, targets[:, ::2], np.arange(len(targets))[:, None])
        target = first[facts[:, ::2]].min(axis=1)
        return cls(
            facts=facts,
            risk=1 - victim.plausibility(facts),
            target=np.where(target < len(targets), target, -1),
            targets=targets,
            goal=goal,
            model=victim.kind,
            training=victim.training,
            removed=kg.ids(removed),
        )


class Additions(FactPerturbation):
    """A `FactPerturbation` that only adds facts, as the built-in attacks do."""


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class AttackResult:
    """A poison, with the clean model that set its risks.

    Attributes:
        poison: the facts to add or remove.
        victim: the clean model. Give it to another attack as `victim=` to spare training one.
        budgets: the risk that each target was allowed; infinite for an untrimmed baseline.
        spent: the risk that each target used.
    """

    poison: FactPerturbation
    victim: Victim
    budgets: np.ndarray
    spent: np.ndarray
