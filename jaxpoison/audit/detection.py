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


def detection(
    scores: np.ndarray, is_poison: np.ndarray, in_role: np.ndarray | bool = True
) -> Detection | None:
    """Over the items that have a score. None if those are all of one kind.

    The AUC compares the poison only with items `in_role`, such as other training nodes, since
    telling a training node from the rest detects nothing.
    """
    scored = ~np.isnan(scores)
    alike = scored & in_role
    count, others = int(is_poison[alike].sum()), int((~is_poison[alike]).sum())
    if not count or not others:
        return None
    auc = (rankdata(scores[alike])[is_poison[alike]].mean() - (count + 1) / 2) / others
    scores, is_poison = scores[scored], is_poison[scored]
    cut = np.sort(scores)[-count]
    above, tied = scores > cut, scores == cut
    found = is_poison[above].sum() + (count - above.sum()) * is_poison[tied].mean()
    return Detection(float(auc), float(found / count))


def surprise(scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Minus the log of the share of items that score at least as high, weighted so as to add up.

    An item without a score gets the others' mean, so that merely having one is not suspect.
    """
    surprises = {}
    for name, values in scores.items():
        scored = ~np.isnan(values)
        logs = np.log(scored.sum() / rankdata(-values[scored], "max"))
        surprises[name] = np.full(len(values), logs.mean() if len(logs) else 0.0)
        surprises[name][scored] = logs
        surprises[name] *= WEIGHTS.get(name, 1)
    return surprises
