"""What a poison took from a metric, and whether that is more than retraining's noise."""

import dataclasses
from typing import Self

import numpy as np
from scipy.special import stdtrit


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
    def between(cls, clean: np.ndarray, poisoned: np.ndarray) -> Self:
        """From `[seeds, targets]` values on paired seeds."""
        drops = clean.astype(np.float64) - poisoned
        drop = float(drops.mean())
        half = float(np.hypot(_half_width(drops.mean(axis=0)), _half_width(drops.mean(axis=1))))
        # A few seeds' means can agree by luck, so the targets' own scatter sets a floor.
        floor = 1.96 * np.sqrt(clean.var(axis=0, ddof=1).mean() / clean.size)
        noise = float(np.sqrt(2) * max(_half_width(clean.mean(axis=1)), floor))
        means = float(clean.mean()), float(poisoned.mean())
        return cls(*means, drop, (drop - half, drop + half), noise, abs(drop) <= noise)


def _half_width(values: np.ndarray) -> float:
    """Of Student's 95% interval for the mean. A lone target is not a sample, and adds nothing."""
    count = len(values)
    return stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count) if count > 1 else 0.0
