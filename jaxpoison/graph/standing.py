"""Where an attack stands: its edges and labels so far, and the fast surrogate's view of them."""

from typing import Self

from flax import struct
from jax import Array

from jaxpoison.graph.arena import Arena, Plan
from jaxpoison.graph.influence import Influence
from jaxpoison.graph.propagation import Edits
from jaxpoison.graph.surrogate import Linear


class Standing(struct.PyTreeNode):
    edits: Edits
    labels: Array
    fit: Linear
    influence: Influence

    @classmethod
    def of(cls, arena: Arena, edits: Edits, labels: Array, before: Self | None = None) -> Self:
        """Fit from scratch, or on from `before`."""
        task = arena.poisoned(edits, labels)
        fit = arena.surrogate.fit(task, before.fit if before else None)
        earlier = before.influence if before else None
        return cls(
            edits, labels, fit, Influence.of(arena.surrogate, task, fit, arena.goal, earlier)
        )

    @classmethod
    def first(cls, arena: Arena, labels: Array) -> Self:
        return cls.of(arena, Edits.empty(arena.task.adjacency.degree, arena.budget.edges), labels)

    def outcome(self, arena: Arena) -> tuple[Plan, Array]:
        """The plan, and the errors that the surrogate expects of it."""
        errors = arena.goal.soft_errors(arena.surrogate.logits(self.fit))
        return Plan(self.edits.edges, self.labels), errors
