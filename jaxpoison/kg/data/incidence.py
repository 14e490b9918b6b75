"""Facts as seen from one of their ends, indexed by that end or grouped by relation."""

from typing import Any, NamedTuple

import numpy as np

PADDING = -1


class Links(NamedTuple):
    """Arrays of one shape. `direction` is +1 where the anchor is the head, -1 where the tail."""

    anchor: Any
    relation: Any
    direction: Any
    partner: Any

    def directed_relation(self, relations: int) -> np.ndarray:
        """The relation's id if it runs forwards, and `relations` more if backwards."""
        return self.relation + relations * (self.direction < 0)

    @classmethod
    def along(cls, anchor: Any, directed_relation: Any, partner: Any, relations: int) -> "Links":
        direction = np.float32(1 - 2 * (directed_relation >= relations))
        return cls(anchor, directed_relation % relations, direction, partner)

    def facts(self) -> np.ndarray:
        """`[..., 3]` head, relation and tail, after broadcasting."""
        forward = self.direction > 0
        head = np.where(forward, self.anchor, self.partner)
        tail = np.where(forward, self.partner, self.anchor)
        return np.stack(np.broadcast_arrays(head, self.relation, tail), axis=-1).astype(np.int32)


def both_ways(facts: np.ndarray) -> Links:
    """Every fact from its head, then every fact from its tail."""
    anchor, relation, partner = np.concatenate([facts, facts[:, ::-1]]).T
    return Links(anchor, relation, np.repeat(np.array([1, -1], np.float32), len(facts)), partner)


class Incidence:
    """The distinct links of some facts, sorted by anchor and then by directed relation."""

    def __init__(self, facts: np.ndarray, relations: int) -> None:
        links, self._directed_count = both_ways(facts), 2 * relations
        width = int(links.partner.max()) + 1
        keys = self._key(links.anchor, links.directed_relation(relations))
        codes = np.sort(keys * width + links.partner)
        self._keys, partner = np.divmod(codes[np.diff(codes, prepend=-1) > 0], width)
        anchor, directed_relation = np.divmod(self._keys, self._directed_count)
        self.links = Links.along(anchor, directed_relation, partner, relations)

    def span(self, anchor: Any, directed_relation: Any = None) -> tuple[Any, Any]:
        """Where the links of each anchor start and end: all, or those of one directed relation."""
        first = self._key(anchor, 0 if directed_relation is None else directed_relation)
        width = self._directed_count if directed_relation is None else 1
        return np.searchsorted(self._keys, first), np.searchsorted(self._keys, first + width)

    def _key(self, anchor: Any, directed_relation: Any) -> np.ndarray:
        return np.asarray(anchor, np.int64) * self._directed_count + directed_relation


def group_by_relation(relations: np.ndarray, size: int) -> np.ndarray:
    """`[groups, size]` positions in `relations`, in order. Short groups end with `PADDING`."""
    counts = np.bincount(relations)
    # NumPy sorts narrow integers by radix, several times faster.
    order = np.argsort(relations.astype(np.min_scalar_type(len(counts))), kind="stable")
    gaps = -counts % size
    slots = np.full(len(order) + gaps.sum(), PADDING, np.int32)
    slots[np.arange(len(order)) + np.repeat(np.cumsum(gaps) - gaps, counts)] = order
    return slots.reshape(-1, size)
