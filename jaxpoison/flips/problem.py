"""A flip attack on the device: what its episodes share, and the state of one.

A flip is a source node and a choice for it: a partner for an edge, or a class for a label. Each
refit shortlists a few sources and a few choices for each, so nothing is N x N.
"""

from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.graph.attacks.problem import Smoothing
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.surrogate.influence import Influence
from jaxpoison.graph.surrogate.linear import Linear, Surrogate
from jaxpoison.graph.surrogate.objective import Objective


class Flips(struct.PyTreeNode):
    """A fixed-size log. Unused slots come last, and name a source past the last node."""

    pairs: Any  # [slots, 2]: the source, and its partner or its new class
    removes: Any  # [slots]: whether it takes an edge away
    count: Any

    @classmethod
    def of(cls, pairs: np.ndarray, removes: np.ndarray, slots: int, nodes: int) -> Self:
        spare = slots - len(pairs)
        pairs = np.pad(pairs.astype(np.int32), ((0, spare), (0, 0)), constant_values=nodes)
        return cls(pairs, np.pad(removes.astype(bool), (0, spare)), np.int32(slots - spare))

    def add(self, pair: Array, removes: Array, wanted: Array) -> Self:
        slot = jnp.where(wanted, self.count, len(self.removes))
        return type(self)(
            self.pairs.at[slot].set(pair, mode="drop"),
            self.removes.at[slot].set(removes, mode="drop"),
            jnp.minimum(self.count + wanted, len(self.removes)),
        )


class Candidates(NamedTuple):
    """The shortlisted flips, as `[sources, choices]` tables."""

    pairs: Array  # [sources, choices, 2]
    ends: Array  # the same shape: the nodes that each flip touches
    removes: Array
    legal: Array
    gains: Array  # [sources, choices, parts]: estimates that add up to the gain, in nodes
    traits: Array  # [sources, choices, traits]: further inputs for an agent, of a size near 1


class State(struct.PyTreeNode):
    flips: Flips
    fit: Linear
    influence: Influence
    smoothing: Smoothing
    closed: Array  # [nodes]: the sources that were found to have no legal choice left
    correction: Array | None  # at test time: to the surrogate's scores, from querying the model


class Moves(Protocol):
    """One kind of flip, with its limits. It is a pytree."""

    def applied(self, task: Task, flips: Flips) -> Task: ...

    def candidates(self, problem: "FlipProblem", task: Task, state: State) -> Candidates: ...


class FlipProblem(struct.PyTreeNode):
    task: Task
    objective: Objective
    surrogate: Surrogate
    moves: Moves
    targets: Array | None
    slots: int = struct.field(pytree_node=False)
    per_refit: int = struct.field(pytree_node=False)

    def refit(self, flips: Flips, smoothing: Smoothing, before: State | None = None) -> State:
        task, surrogate = self.moves.applied(self.task, flips), self._seen_with(smoothing)
        fit = surrogate.fit(task, before.fit if before else None)
        correction: Any = None
        if surrogate.frozen and not surrogate.model:
            correction = before.correction if before else jnp.zeros_like(fit.hop2)
            fit = fit.replace(hop2=fit.hop2 + correction)
        earlier = before.influence if before else None
        influence = Influence.of(surrogate, task, fit, self.objective, earlier)
        closed = before.closed if before else jnp.zeros(len(task.edits.degree), bool)
        return State(flips, fit, influence, smoothing, closed, correction)

    def candidates(self, state: State) -> Candidates:
        return self.moves.candidates(self, self.moves.applied(self.task, state.flips), state)

    def errors(self, state: State) -> Array:
        """The objective, in nodes, had the fit converged."""
        errors = self.objective.soft_errors(state.fit.hop2 / state.smoothing.temperature)
        return errors + state.influence.shortfall

    def advance(self, state: State, found: Candidates, values: Array) -> State:
        """Make the `per_refit` legal flips of highest `values` that share no node, and refit."""

        def place(_: int, carry: tuple[Flips, Array]) -> tuple[Flips, Array]:
            flips, legal = carry
            best = jnp.unravel_index(jnp.where(legal, values, -jnp.inf).argmax(), legal.shape)
            flips = flips.add(found.pairs[best], found.removes[best], legal[best])
            # Only a refit can tell what a second flip at the same node would be worth.
            clashes = found.ends[..., None] == found.ends[best][None, None, None]
            return flips, legal & ~clashes.any(axis=(2, 3))

        flips, _ = jax.lax.fori_loop(0, self.per_refit, place, (state.flips, found.legal))
        closed = state.closed.at[found.pairs[:, 0, 0]].max(~found.legal.any(axis=1))
        return self.refit(flips, state.smoothing, state.replace(closed=closed))

    def _seen_with(self, smoothing: Smoothing) -> Surrogate:
        return self.surrogate.replace(**smoothing._asdict())
