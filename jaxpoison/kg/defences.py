"""Defences that change a knowledge graph's training facts before a victim trains on them."""

import dataclasses

import numpy as np

from jaxpoison.errors import require, require_counts
from jaxpoison.kg.bursts import Oddness
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.detectors import implausibility, share_below


@dataclasses.dataclass(frozen=True)
class Moderator:
    """The paper's plausibility filter: drops facts scoring below all but `share` of true ones."""

    share: float = 0.01

    def __post_init__(self) -> None:
        _require_share(self.share)

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        return self.keep(kg, implausibility(kg))

    def keep(self, kg: KnowledgeGraph, scores: np.ndarray) -> KnowledgeGraph:
        return kg.with_training(kg.train[scores <= 1 - self.share])


@dataclasses.dataclass(frozen=True)
class Bursts:
    """At an entity with a burst of odd facts, repeats those that the burst would outvote.

    A fact without its usual company is the only evidence for that company, which is what a target
    is. Dropping odd facts would drop that evidence too. An entity has a burst if it is odder than
    the ends of all but `share` of the true facts.
    """

    share: float = 0.07
    repeats: int = 16

    def __post_init__(self) -> None:
        _require_share(self.share)
        require_counts(self, "repeats")

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        oddness = Oddness.of(kg)
        in_burst = share_below(kg, oddness.burst) > 1 - self.share
        outvoted = in_burst & oddness.unaccompanied[: len(kg.train)]
        return kg.with_training(kg.train.repeat(np.where(outvoted, self.repeats, 1), axis=0))


def _require_share(share: float) -> None:
    require(0 < share < 0.5, f"share must be between 0 and 0.5, not {share}")
