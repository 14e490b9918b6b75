"""Platt scaling: from scores to the probability that a fact is true."""

import numpy as np
import scipy.optimize
from scipy.special import expit

from jaxpoison.kg.data.graph import KnowledgeGraph

# Set by hand: enough facts to fit two parameters, and tries to draw a fact that is not known.
MOST_FACTS = 20_000
FEWEST_FACTS = 2_000
REDRAWS = 20


def calibration_facts(rng: np.random.Generator, kg: KnowledgeGraph) -> tuple[np.ndarray, ...]:
    """Validation facts, and as many with a random head or tail that are not known to be true.

    A small validation set is gone through several times, to steady the corrupted half.
    """
    count = min(max(len(kg.valid), FEWEST_FACTS), MOST_FACTS)
    true = np.resize(rng.permutation(kg.valid), (count, 3))
    false, known = true.copy(), np.arange(count)
    for _ in range(REDRAWS):
        false[known] = true[known]
        sides = 2 * rng.integers(2, size=len(known))
        false[known, sides] = rng.integers(len(kg.entities), size=len(known))
        drawn = false[known]
        known = known[kg.in_training(drawn) | np.isin(kg.codes(drawn), kg.codes(kg.valid))]
    return true, false


def platt(true: np.ndarray, false: np.ndarray) -> tuple[float, float]:
    """The slope and intercept. Platt's smoothed labels keep them finite if the scores separate."""
    scores = np.concatenate([true, false]).astype(np.float64)
    labels = np.repeat([1 - 1 / (len(true) + 2), 1 / (len(false) + 2)], [len(true), len(false)])
    centre, spread = scores.mean(), scores.std() or 1.0
    inputs = np.stack([(scores - centre) / spread, np.ones_like(scores)], axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights
        losses = np.logaddexp(0, logits) - labels * logits
        return losses.mean(), (expit(logits) - labels) @ inputs / len(labels)

    slope, intercept = scipy.optimize.minimize(loss, np.zeros(2), jac=True, tol=1e-9).x
    return float(slope / spread), float(intercept - slope * centre / spread)
