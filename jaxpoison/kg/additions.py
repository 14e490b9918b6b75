"""A poison for a knowledge graph, and what every attack on one returns."""

import dataclasses

import numpy as np

from jaxpoison.kg.config import Goal
from jaxpoison.kg.scoring import ModelName
from jaxpoison.kg.victim import Training, Victim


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
    model: ModelName
    training: Training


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
