"""What both wings share: a perturbation, a threat model, and the effect of one on a metric."""

import dataclasses
from typing import Self

import numpy as np
from scipy.special import stdtrit

# A model that stands less than this above guessing has too little to lose to be judged.
LEAST_LEAD_POINTS = 2.0
NO_BETTER = "the clean model is no better than guessing, so these figures say nothing of its safety"


@dataclasses.dataclass(frozen=True)
class Effect:
    """One metric's mean over seeds and targets or test nodes, and what the poison took from it.

    Attributes:
        drop: clean less poisoned; negative where the poison raised the metric.
        interval: 95%, for the drop, over both targets and seeds.
        noise: the drop that retraining alone stays within, 95 times in 100.
    """

    clean: float
    poisoned: float
    drop: float
    interval: tuple[float, float]
    noise: float
    within_noise: bool

    @classmethod
    def between(cls, clean: np.ndarray, poisoned: np.ndarray, top: float | None = None) -> Self:
        """From `[seeds, targets]` values on paired seeds, of a metric from 0 to `top` if given."""
        drops = clean.astype(np.float64) - poisoned
        drop = float(drops.mean())
        half = float(np.hypot(_half_width(drops.mean(axis=0)), seeds_half_width(clean, poisoned)))
        # A few seeds' means can agree by luck, so the targets' own scatter sets a floor.
        floor = 1.96 * np.sqrt(clean.var(axis=0, ddof=1).mean() / clean.size)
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
