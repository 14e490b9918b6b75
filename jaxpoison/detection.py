"""How well a detector's scores tell a poison from the real data, and how to pool them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata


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
    """Minus the log of the share of items that score at least as high, so that detectors add up."""
    surprises = {}
    for name, values in scores.items():
        at_least = rankdata(-values, "max", nan_policy="omit")
        surprises[name] = np.nan_to_num(np.log(max((~np.isnan(values)).sum(), 1) / at_least))
    return surprises
