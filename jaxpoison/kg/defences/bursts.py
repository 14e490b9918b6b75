"""Bursts: many facts around one entity that each link a pair of entities in an unusual way.

An embedding finds RATA's facts plausible, but it is blind to how facts come together. Real pairs
are linked by a few usual sets of relations, and real entities have usual numbers of each.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxpoison._utils.errors import require, require_counts
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.data.incidence import both_ways

# Added to each entity's number of facts, so that one odd fact alone is no burst.
PRIOR_FACTS = 4


class Oddness(NamedTuple):
    """For each training fact, and then each validation fact."""

    burst: np.ndarray  # how odd all the pairs are, at the odder of its two ends
    suspicion: np.ndarray  # that, times how odd the fact itself is
    unaccompanied: np.ndarray  # it alone links its pair, though its relation rarely does

    @classmethod
    def of(cls, kg: KnowledgeGraph) -> Self:
        facts, directed_count = np.concatenate([kg.train, kg.valid]), 2 * len(kg.relations)
        links = both_ways(facts)
        anchors = links.anchor.astype(np.int64)
        directed = links.directed_relation(len(kg.relations)).astype(np.int64)
        pairs = np.unique(anchors * len(kg.entities) + links.partner, return_inverse=True)[1]
        # A sum of random numbers names the set of directed relations that links a pair.
        tokens = np.random.default_rng(0).integers(2**63, size=directed_count, dtype=np.uint64)
        sets = np.zeros(pairs.max() + 1, np.uint64)
        np.add.at(sets, pairs, tokens[directed])
        commonness = _occurrences(sets)[pairs]
        odd_pair = _surprise(directed, commonness.max() - commonness)
        odd_count = _surprise(directed, _occurrences(anchors * directed_count + directed))

        def usual(values: np.ndarray) -> np.ndarray:
            return np.bincount(directed, values)[directed] / np.bincount(directed)[directed]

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


def burstiness(kg: KnowledgeGraph) -> np.ndarray:
    """By how odd the fact is, and the others at its ends."""
    return share_below(kg, Oddness.of(kg).suspicion)


def share_below(kg: KnowledgeGraph, scores: np.ndarray) -> np.ndarray:
    """From scores of the training and then the validation facts."""
    own, known = np.split(scores, [len(kg.train)])
    known = known if len(known) else own
    # Past the last validation fact, scores keep their order.
    return (np.searchsorted(np.sort(known), own) + own / (own.max() + 1)) / (len(known) + 1)


@dataclasses.dataclass(frozen=True)
class Bursts:
    """Repeats the real evidence at entities that have many unusual facts. Call it on the data.

    A model often infers a target from one training fact, such as its inverse. RATA outweighs that
    fact with many others. The inverse looks unusual too, since the target itself is not in the
    training set, so dropping unusual facts would do more harm. This repeats each fact that is the
    only link between its entities, though its relation usually comes with another.

    Attributes:
        share: an entity has a burst if it is more unusual than the ends of all but this share of
            the validation facts.
        repeats: how many times each such fact is trained on.
    """

    adaptation: ClassVar[str] = (
        "The attacker keeps one added fact for each pair of entities, so that this defence takes "
        "its facts for real evidence and repeats them too."
    )

    share: float = 0.07
    repeats: int = 16

    def __post_init__(self) -> None:
        require_share(self.share)
        require_counts(self, "repeats")

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        oddness = Oddness.of(kg)
        in_burst = share_below(kg, oddness.burst) > 1 - self.share
        outvoted = in_burst & oddness.unaccompanied[: len(kg.train)]
        return kg.with_training(kg.train.repeat(np.where(outvoted, self.repeats, 1), axis=0))

    def adaptive_attack(self, search: Callable[..., Any], kg: KnowledgeGraph) -> Any:
        poison = search().poison
        ends = np.sort(poison.facts[:, ::2], axis=1).astype(np.int64)
        kept = first_occurrences(ends[:, 0] * len(kg.entities) + ends[:, 1])
        columns = {name: getattr(poison, name)[kept] for name in ("facts", "risk", "target")}
        return dataclasses.replace(poison, **columns)


def options(kg: KnowledgeGraph) -> list[Bursts]:
    return [Bursts(0.07, 16), Bursts(0.03, 4)]  # chosen on WN18, with validation facts as targets


def require_share(share: float) -> None:
    require(0 < share < 0.5, f"share must be between 0 and 0.5, not {share}")
