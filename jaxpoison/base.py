"""What both wings share: a perturbation, a threat model, and the effect of one on a metric."""

import dataclasses
from typing import Literal, Protocol, Self, runtime_checkable

import numpy as np
from scipy.special import stdtrit

# A model that stands less than this above guessing has too little to lose to be judged.
LEAST_LEAD_POINTS = 2.0
NO_BETTER = "the clean model is no better than guessing, so these figures say nothing of its safety"


@runtime_checkable
class Perturbation[Data](Protocol):
    """A change to a graph or a knowledge graph. Every attack's `poison` is one."""

    def apply(self, data: Data) -> Data:
        """Make the change.

        Args:
            data: the clean data, which is left as it is.

        Returns:
            The poisoned data.
        """

    def touched(self, data: Data) -> np.ndarray:
        """Mark the poison, as the truth against which detectors are scored.

        Args:
            data: the clean data.

        Returns:
            A mask over the nodes, or the training facts, of the poisoned data.
        """

    def size(self) -> dict[str, float]:
        """Measure the change.

        Returns:
            Amounts by name, such as `{"nodes": 28, "edges": 159}`.
        """


@dataclasses.dataclass(frozen=True, kw_only=True)
class ThreatModel:
    """What an attacker may do, apart from how it searches. Every config has one as `threat_model`.

    Attributes:
        changes: what it may do to the data, such as "add nodes".
        budget: how much of that.
        targets: what it wants to harm.
        knowledge: what it knows.
        stage: it acts before "training", or at "test" time on a model that is already trained.
    """

    changes: tuple[str, ...]
    budget: str
    targets: str
    knowledge: str
    stage: Literal["training", "test"] = "training"

    def sentences(self) -> list[str]:
        """Put it into words.

        Returns:
            A sentence for each part, as the reports print them.
        """
        when = (
            "before the model trains" if self.stage == "training" else "after the model has trained"
        )
        return [
            f"The attacker acts {when}, and may: {'; '.join(self.changes)}. Nothing else changes.",
            f"Its budget is {self.budget}.",
            f"It aims at {self.targets}.",
            f"It knows {self.knowledge}.",
        ]

    def __str__(self) -> str:
        return "\n".join(self.sentences())


@dataclasses.dataclass(frozen=True)
class Effect:
    """One metric's mean over seeds and targets or test nodes, and what the poison took from it.

    Attributes:
        clean, poisoned: the metric's means without and with the poison.
        drop: clean less poisoned; negative where the poison raised the metric.
        interval: 95%, for the drop, over both targets and seeds.
        noise: the drop that retraining alone stays within, 95 times in 100.
        within_noise: whether the drop is no larger than that.
    """

    clean: float
    poisoned: float
    drop: float
    interval: tuple[float, float]
    noise: float
    within_noise: bool

    @classmethod
    def between(cls, clean: np.ndarray, poisoned: np.ndarray, top: float | None = None) -> Self:
        """Compare two sets of victims that were trained on paired seeds.

        Args:
            clean, poisoned: `[seeds, targets]` values.
            top: the metric's largest value, if it runs from 0 to that. It bounds the interval.

        Returns:
            The effect.
        """
        drops = clean.astype(np.float64) - poisoned
        drop = float(drops.mean())
        half = float(np.hypot(_half_width(drops.mean(axis=0)), seeds_half_width(clean, poisoned)))
        # A few seeds' means can agree by luck, so the targets' own scatter sets a floor.
        floor = 1.96 * np.sqrt(clean.var(axis=0, ddof=len(clean) > 1).mean() / clean.size)
        noise = float(np.sqrt(2) * max(_half_width(clean.mean(axis=1)), floor))
        means = float(clean.mean()), float(poisoned.mean())
        low, high = drop - half, drop + half
        if top is not None:
            low, high = max(low, min(means[0] - top, drop)), min(high, means[0])
        return cls(*means, drop, (low, high), noise, abs(drop) <= noise)


def beats_guessing(points: np.ndarray, guessing: np.ndarray | float) -> bool:
    """Whether `[seeds, items]` points are clearly above what guessing gets on those items."""
    lead = points.mean(axis=0) - guessing
    return bool(lead.mean() > max(_half_width(lead), LEAST_LEAD_POINTS))


def seeds_half_width(clean: np.ndarray, poisoned: np.ndarray) -> float:
    """The part of the drop's interval that more seeds would narrow."""
    return _half_width((clean - poisoned).mean(axis=1))


def _half_width(values: np.ndarray) -> float:
    """Of Student's 95% interval for the mean. A lone target is not a sample, and adds nothing."""
    count = len(values)
    return stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 0.0
