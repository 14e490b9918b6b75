"""What an attack on edges or on labels returns."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxpoison.graph.attacks.perturbation import AttackResult, GraphPerturbation
from jaxpoison.graph.data.graph import Graph


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlipResult(AttackResult):
    """All the fields of `AttackResult`, and its flips in the order in which they were made.

    Attributes:
        actions: `[flips]`: "add", "remove" or "label".
        pairs: `[flips, 2]`: the numbers of an edge's two ends, or a node and its new class number.
        turns: `[flips]`: the smallest budget, in all or for each target, that includes each.
        policy: the agent's trained weights; None from an attack that does not learn.
    """

    actions: np.ndarray
    pairs: np.ndarray
    turns: np.ndarray
    policy: Any = None

    @classmethod
    def of(cls, actions: np.ndarray, pairs: np.ndarray, turns: np.ndarray, **rest: Any) -> Self:
        poison = _perturbation(actions, pairs)
        return cls(poison=poison, actions=actions, pairs=pairs, turns=turns, **rest)

    @property
    def budget(self) -> int:
        """The flips in all or, with targets, for each."""
        return int(self.turns.max())

    def first(self, graph: Graph, count: int) -> GraphPerturbation:
        """Cut the poison down to a smaller budget.

        Args:
            graph: the clean graph.
            count: how many of the first flips to keep; with targets, how many for each.

        Returns:
            The smaller poison.
        """
        kept = self.turns <= count
        return _perturbation(self.actions[kept], self.pairs[kept])

    def changes(self, graph: Graph) -> list[dict[str, Any]]:
        """List the flips by the data's own names.

        Args:
            graph: the clean graph.

        Returns:
            A dict for each flip: its `action` and `node`; and its `partner`, or its `old_label` and
            `new_label`.
        """
        ids, old = graph.node_ids, graph.label_names
        new, rows = self.poison.apply(graph).label_names, []
        for number, (node, other) in enumerate(self.pairs):
            row = {"action": str(self.actions[number]), "node": ids[node]}
            if row["action"] == "label":
                row |= {"old_label": old[node], "new_label": new[node]}
            else:
                row |= {"partner": ids[other]}
            rows.append(row)
        return rows


def _perturbation(actions: np.ndarray, pairs: np.ndarray) -> GraphPerturbation:
    added, removed, labels = (pairs[actions == name] for name in ("add", "remove", "label"))
    return GraphPerturbation(added_edges=added, removed_edges=removed, labels=dict(labels.tolist()))
