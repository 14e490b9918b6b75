"""Bursts: many facts around one entity that each link a pair of entities in an unusual way.

An embedding finds RATA's facts plausible, but it is blind to how facts come together. Real pairs
are linked by a few usual sets of relations, and real entities have usual numbers of each.
"""

from typing import NamedTuple, Self

import numpy as np

from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.incidence import Links, both_ways

# Added to each entity's number of facts, so that one odd fact alone is no burst.
PRIOR_FACTS = 4


class _Pairs(NamedTuple):
    """Every fact from each of its ends."""

    links: Links
    ways: np.ndarray
    pair: np.ndarray  # numbers the distinct (anchor, partner)
    commonness: np.ndarray  # how many pairs are linked by exactly the ways that this one is

    @classmethod
    def of(cls, kg: KnowledgeGraph, facts: np.ndarray) -> Self:
        links = both_ways(facts)
        ways = links.way(len(kg.relations)).astype(np.int64)
        codes = links.anchor * np.int64(len(kg.entities)) + links.partner
        pair = np.unique(codes, return_inverse=True)[1]
        # A sum of random numbers names a set.
        tokens = np.random.default_rng(0).integers(
            2**63, size=2 * len(kg.relations), dtype=np.uint64
        )
        sets = np.zeros(pair.max() + 1, np.uint64)
        np.add.at(sets, pair, tokens[ways])
        return cls(links, ways, pair, _occurrences(sets)[pair])


def burst_scores(kg: KnowledgeGraph, facts: np.ndarray) -> np.ndarray:
    """For each of `facts`: how odd it is among them, times how odd all those at one end are."""
    links, ways, _, commonness = _Pairs.of(kg, facts)
    odd_pair = _surprise(ways, commonness.max() - commonness)
    odd_count = _surprise(ways, _occurrences(links.anchor * (ways.max() + 1) + ways))
    usual = np.bincount(ways, odd_pair) / np.bincount(ways).clip(1)
    excess = np.bincount(links.anchor, odd_pair - usual[ways]) / (odd_pair.std() or 1)
    burst = (excess / np.sqrt(np.bincount(links.anchor) + PRIOR_FACTS)).clip(0)[links.anchor]
    return (
        (burst * (odd_pair + odd_count + np.roll(odd_count, len(facts)))).reshape(2, -1).max(axis=0)
    )


def usual_company(kg: KnowledgeGraph, facts: np.ndarray) -> list[np.ndarray]:
    """Each fact, with those that make its pair look like the commonest pair of its relation."""
    _, ways, pair, commonness = _Pairs.of(kg, kg.train)
    order = np.lexsort((-commonness, ways))
    models = dict(zip(*np.unique(ways[order], return_index=True), strict=True))
    sets = {
        r: ways[pair == pair[order[models[r]]]] if r in models else r[None]
        for r in np.unique(facts[:, 1])
    }
    return [
        Links.along(head, np.unique(sets[r]), tail, len(kg.relations)).facts()
        for head, r, tail in facts
    ]


def _occurrences(values: np.ndarray) -> np.ndarray:
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[kinds]


def _surprise(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Minus the log of the share of its group that has at least each one's value."""
    span = values.max() + 1
    ordered = np.sort(codes := groups * span + values)
    starts, ends = (np.searchsorted(ordered, (groups + i) * span) for i in (0, 1))
    return np.log((ends - starts) / (ends - np.searchsorted(ordered, codes)))
