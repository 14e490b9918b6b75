"""Bursts: many facts around one entity that each link a pair of entities in an unusual way.

An embedding finds RATA's facts plausible, but it is blind to how facts come together. Real pairs
are linked by a few usual sets of relations, and real entities have usual numbers of each.
"""

from typing import NamedTuple, Self

import numpy as np

from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.incidence import both_ways

# Added to each entity's number of facts, so that one odd fact alone is no burst.
PRIOR_FACTS = 4


class Oddness(NamedTuple):
    """For each training fact, and then each validation fact."""

    burst: np.ndarray  # how odd all the pairs are, at the odder of its two ends
    suspicion: np.ndarray  # that, times how odd the fact itself is
    unaccompanied: np.ndarray  # it alone links its pair, though its relation usually has company

    @classmethod
    def of(cls, kg: KnowledgeGraph) -> Self:
        facts, way_count = np.concatenate([kg.train, kg.valid]), 2 * len(kg.relations)
        links = both_ways(facts)
        anchors, ways = links.anchor.astype(np.int64), links.way(way_count // 2).astype(np.int64)
        pairs = np.unique(anchors * len(kg.entities) + links.partner, return_inverse=True)[1]
        # A sum of random numbers names the set of ways that links a pair.
        tokens = np.random.default_rng(0).integers(2**63, size=way_count, dtype=np.uint64)
        sets = np.zeros(pairs.max() + 1, np.uint64)
        np.add.at(sets, pairs, tokens[ways])
        commonness = _occurrences(sets)[pairs]
        odd_pair = _surprise(ways, commonness.max() - commonness)
        odd_count = _surprise(ways, _occurrences(anchors * way_count + ways))

        def usual(values: np.ndarray) -> np.ndarray:
            return np.bincount(ways, values)[ways] / np.bincount(ways)[ways]

        excess = np.bincount(anchors, odd_pair - usual(odd_pair)) / (odd_pair.std() or 1)
        burst = (excess / np.sqrt(np.bincount(anchors) + PRIOR_FACTS)).clip(0)[anchors]
        own = odd_pair + odd_count + np.roll(odd_count, len(facts))
        is_alone = np.bincount(pairs)[pairs] == 1
        by_end = burst, burst * own, is_alone & (usual(is_alone) < 0.5)
        return cls(*(values.reshape(2, -1).max(axis=0) for values in by_end))


def _occurrences(values: np.ndarray) -> np.ndarray:
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[kinds]


def _surprise(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Minus the log of the share of its group that has at least each one's value."""
    span = values.max() + 1
    ordered = np.sort(codes := groups * span + values)
    starts, ends = (np.searchsorted(ordered, (groups + i) * span) for i in (0, 1))
    return np.log((ends - starts) / (ends - np.searchsorted(ordered, codes)))
