"""How well a detector's scores tell a poison from the real data, and how to pool them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

# Real data is full of hubs and long rows. A training label that nothing bears out says far more.
WEIGHTS = {"degree": 0.3, "feature_length": 0.3, "feature_count": 0.3, "label_disagreement": 2.0}


class Detection(NamedTuple):
    auc: float  # 0.5 is blind; a value near 0 is as telling as one near 1
    precision: float  # among as many top scores as there are poisoned items; ties share


def detection(scores: np.ndarray, is_poison: np.ndarray) -> Detection | None:
    """Over the items that have a score. None if those are all of one kind."""
    scored = ~np.isnan(scores)
    scores, is_poison = scores[scored], is_poison[scored]
    count, others = int(is_poison.sum()), int((~is_poison).sum())
    if not count or not others:
        return None
    auc = (rankdata(scores)[is_poison].mean() - (count + 1) / 2) / others
    cut = np.sort(scores)[-count]
    above, tied = scores > cut, scores == cut
    found = is_poison[above].sum() + (count - above.sum()) * is_poison[tied].mean()
    return Detection(float(auc), float(found / count))


def surprise(scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Minus the log of the share of items that score at least as high, weighted so as to add up."""
    surprises = {}
    for name, values in scores.items():
        at_least = rankdata(-np.nan_to_num(values, nan=-np.inf), "max")
        surprises[name] = WEIGHTS.get(name, 1) * np.log(len(values) / at_least)
    return surprises
