"""Facts in equal groups of one relation, so that a group can share that relation's work."""

import numpy as np

PADDING = -1


def group_by_relation(relations: np.ndarray, size: int) -> np.ndarray:
    """`[groups, size]` positions in `relations`, in order. Short groups end with `PADDING`."""
    counts = np.bincount(relations)
    # NumPy sorts narrow integers by radix, several times faster.
    order = np.argsort(relations.astype(np.min_scalar_type(len(counts))), kind="stable")
    gaps = -counts % size
    slots = np.full(len(order) + gaps.sum(), PADDING, np.int32)
    slots[np.arange(len(order)) + np.repeat(np.cumsum(gaps) - gaps, counts)] = order
    return slots.reshape(-1, size)
