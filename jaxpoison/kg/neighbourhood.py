"""The training facts that hold a target's head and tail in place."""

from typing import NamedTuple

import numpy as np
from jax import Array

from jaxpoison.kg.scene import Scene

KEPT = 12


class Springs(NamedTuple):
    """Facts around one target, each seen from its head (side 0) or its tail (side 1)."""

    side: Array | np.ndarray
    way: Array | np.ndarray
    partner: Array | np.ndarray
    weight: Array | np.ndarray  # how many facts this one stands for; 0 for padding


def neighbourhoods(rng: np.random.Generator, scene: Scene) -> Springs:
    """`[targets, 2 * KEPT]` springs: the facts that join the two ends, and a sample of the rest."""
    links, shape = scene.incidence.links, (len(scene.targets), 2, KEPT)
    places, weights = np.zeros(shape, int), np.zeros(shape, np.float32)
    for (target, side), anchor in np.ndenumerate(scene.anchors):
        own = rng.permutation(np.arange(*scene.incidence.span(anchor)))
        joins = links.partner[own] == scene.anchors[target, 1 - side]
        ties, others = own[joins][: KEPT // 2], own[~joins]
        sample = others[: KEPT - len(ties)]
        kept = slice(len(ties) + len(sample))
        places[target, side, kept] = np.concatenate([ties, sample])
        # A tie is met from both of its ends.
        stands_for = [joins.sum() / max(2 * len(ties), 1), len(others) / max(len(sample), 1)]
        weights[target, side, kept] = np.repeat(stands_for, [len(ties), len(sample)])
    ways = links.way(len(scene.kg.relations))
    columns = (np.indices(shape)[1], ways[places], links.partner[places])
    whole = (column.astype(np.int32) for column in columns)
    return Springs._make(column.reshape(len(places), -1) for column in (*whole, weights))
