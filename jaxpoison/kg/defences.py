"""Defences that clean a knowledge graph's training facts before a victim trains on them."""

import dataclasses
from typing import ClassVar

import numpy as np

from jaxpoison.errors import require
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.detectors import DETECTORS


@dataclasses.dataclass(frozen=True)
class Filter:
    """Drops the facts that a detector finds more suspect than all but `share` of the true ones."""

    detector: ClassVar[str]
    share: float = 0.01

    def __post_init__(self) -> None:
        require(0 < self.share < 0.5, f"share must be between 0 and 0.5, not {self.share}")

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        return self.keep(kg, DETECTORS[self.detector](kg))

    def keep(self, kg: KnowledgeGraph, scores: np.ndarray) -> KnowledgeGraph:
        return kg.with_training(kg.train[scores <= 1 - self.share])


class Moderator(Filter):
    """The paper's plausibility filter."""

    detector = "implausibility"


class Bursts(Filter):
    """Drops the odd facts of an entity that has too many."""

    detector = "burstiness"
