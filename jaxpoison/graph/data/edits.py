"""How a graph differs from the one that was read, so that a writer changes only those rows."""

from typing import Any

import jax
import numpy as np

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.split import NUMBERED, PART_OF, PARTS, WORDS


class Edits:
    """The differences between `graph` and `graph.origin.clean`.

    Args:
        graph: the graph to write.
        known: how many nodes the writer already has rows for. With 0, everything counts as new.

    Attributes:
        clean: the graph as it was read.
        added, removed: `[edges, 2]` node numbers.
        relabelled: the nodes whose label changed, and then the new nodes.
        labels: their labels as the data spells them, or None for no label.
    """

    def __init__(self, graph: Graph, known: int) -> None:
        origin: Any = graph.origin
        self.graph = graph
        self.clean = origin.clean if known else jax.tree.map(lambda values: values[:0], graph)
        before, now = self._codes(*self.clean.edges.T), self._codes(*graph.edges.T)
        self.added = graph.edges[~np.isin(now, before)]
        self.removed = self.clean.edges[~np.isin(before, now)]
        changed = np.flatnonzero(graph.labels[:known] != self.clean.labels)
        self.relabelled = np.r_[changed, known : graph.num_nodes]
        names, quantities = graph.label_names, origin.bin_values if known else {}
        self.labels = [quantities.get(names[node], names[node]) for node in self.relabelled]

    def edge_rows(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a list of edges as it was read: the rows to delete, and the `[rows, 2]` to append.

        A removed edge loses every row, in either direction. An added one is listed in both
        directions if most of the others are.
        """
        deleted = np.flatnonzero(np.isin(self._codes(starts, ends), self._codes(*self.removed.T)))
        both_ways = np.stack([self.added, self.added[:, ::-1]], axis=1).reshape(-1, 2)
        return deleted, both_ways if _lists_both_ways(starts, ends) else self.added

    def split_words(self, given: Any) -> np.ndarray:
        """Each node's part of the split, in the spelling of the words `given` for the first nodes.

        A word that is still right stays as it is. A node that has left the split gets "".
        """
        words, spellings = np.full(self.graph.num_nodes, "", object), sorted(set(given))
        words[: len(given)] = given
        before, now = (np.hstack([getattr(g, p) for p in PARTS]) for g in (self.clean, self.graph))
        words[np.setdiff1d(before, now)] = ""
        for part in PARTS:
            own = [word for word in spellings if (PART_OF | NUMBERED)[word.strip().lower()] == part]
            words[self.graph.mask(part) & ~np.isin(words, own)] = own[-1] if own else WORDS[part][0]
        return words

    def _codes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """One number for each pair of nodes, whichever comes first."""
        low, high = np.minimum(starts, ends), np.maximum(starts, ends)
        return low.astype(np.int64) * self.graph.num_nodes + high


def _lists_both_ways(starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether most edges have their reverse listed too, judged at about 64 nodes for speed."""
    some = np.unique(starts[:: max(len(starts) // 64, 1)])
    out, back = np.isin(starts, some), np.isin(ends, some)
    there = set(zip(starts[out].tolist(), ends[out].tolist(), strict=True))
    returning = set(zip(ends[back].tolist(), starts[back].tolist(), strict=True))
    return 2 * len(there & returning) > len(there)
