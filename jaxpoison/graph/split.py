"""The paper's random 10/10/80 split."""

import numpy as np

from jaxpoison.errors import require

LABELLED_SHARE = 0.1


def complete_split(
    labels: np.ndarray, given: dict[str, np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Draw the parts that `given` lacks from the labelled nodes that it leaves free.

    The draw is not stratified, since that would let test labels shape the training set.
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    free = labels >= 0
    share = round(LABELLED_SHARE * int(free.sum()))
    for part in given.values():
        free[part] = False
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(free))
    parts = dict(given)
    for name, size in (("idx_train", share), ("idx_val", share), ("idx_test", len(pool))):
        if name not in parts:
            parts[name], pool = np.sort(pool[:size]), pool[size:]
    return parts
