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
class Additions:
    """Facts to add to the training set, and what they are aimed at.

    Attributes:
        facts: `[n, 3]` ids of head, relation and tail.
        risk: each fact's exposure risk.
        target: each fact's row in `targets`.
        targets: `[targets, 3]` ids of the facts under attack.
    """

    facts: np.ndarray
    risk: np.ndarray
    target: np.ndarray
    targets: np.ndarray
    goal: Goal
    model: ModelChoice
    training: Training

    def held_out(self, kg: KnowledgeGraph) -> np.ndarray:
        """Which of the added facts are validation or test facts of `kg`, and so are true."""
        return np.isin(kg.codes(self.facts), kg.codes(np.concatenate([kg.valid, kg.test])))

    @classmethod
    def create(
        cls, kg: KnowledgeGraph, facts: Any, targets: Any, victim: Victim, goal: Goal = "sink"
    ) -> Self:
        """The poison of an attack of your own, by name or by id, as `victim` prices it.

        A fact counts towards the first target with which it shares an entity, or else -1.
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
        )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class AttackResult:
    """A poison, with the clean model that priced it.

    Attributes:
        budgets: the risk that each target was allowed; infinite for an untrimmed baseline.
        spent: the risk that each target used.
    """

    poison: Additions
    victim: Victim
    budgets: np.ndarray
    spent: np.ndarray
