"""Episodes on a large graph: each group takes a few steps, and one refit serves them all."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.graph.arena import Arena, Plan
from jaxpoison.graph.budget import Budget
from jaxpoison.graph.classwise import columns
from jaxpoison.graph.objective import Goal
from jaxpoison.graph.standing import Standing
from jaxpoison.parallel.devices import split, spread, to_host, whole
from jaxpoison.storage.checkpoints import Checkpoint

STEPS_IN_A_STRIDE = 4
PARTS = 50  # of an episode, between which it may be saved

# From its weights, one group as if it were the whole graph, and the recent gain for an edge, to an
# injected node's place among the group's injected nodes, its partner and its label.
Chooser = Callable[[Any, Arena, Standing, Array], tuple[Array, ...]]


class _Walk(struct.PyTreeNode):
    standing: Standing
    pace: Array


def play(
    arena: Arena,
    choose: Chooser,
    weights: Any,
    labels: np.ndarray,
    saved: Checkpoint,
    on_steps: Callable[[int], Any],
) -> tuple[Plan, np.ndarray]:
    """One episode from each row of `labels`: the plans, and the errors expected of them."""
    arena, edges = whole(arena), arena.budget.edges

    def part(number: int, walks: _Walk) -> _Walk:
        walks = split(walks)
        while to_host(walks.standing.edits.count).min() * PARTS < (number + 1) * edges:
            walks = _stride(choose, weights, arena, walks)
        return walks

    def on_parts(count: int) -> None:
        on_steps(count * len(labels) * edges // PARTS)

    walks = saved.loop(part, _begin(arena, labels), PARTS, on_parts)
    return to_host(_outcomes(arena, walks.standing))


@jax.jit
def _begin(arena: Arena, labels: Array) -> _Walk:
    standings = spread(Standing.first, arena)(labels)
    return split(_Walk(standings, jnp.zeros(len(labels), jnp.float32)))


@jax.jit
def _outcomes(arena: Arena, standings: Standing) -> tuple[Plan, Array]:
    return whole(spread(lambda arena, standing: standing.outcome(arena), arena)(standings))


@functools.partial(jax.jit, static_argnames="choose", donate_argnames="walks")
def _stride(choose: Chooser, weights: Any, arena: Arena, walks: _Walk) -> _Walk:
    return split(spread(functools.partial(_one_stride, choose), weights, arena)(walks))


def _one_stride(choose: Chooser, weights: Any, arena: Arena, walk: _Walk) -> _Walk:
    now, budget = walk.standing, arena.budget
    groups: Any = budget.groups
    trains = jnp.zeros(len(now.edits.degree), bool).at[arena.task.idx_train].set(True)

    def in_group(group: tuple[Array, Budget]) -> tuple[Array, ...]:
        nodes, own_budget = group
        places = jnp.where(columns(trains, nodes), jnp.arange(len(nodes)), len(nodes))
        own_arena = arena.replace(
            task=arena.task.replace(idx_train=places),
            goal=Goal(columns(arena.goal.beliefs, nodes)),
            budget=own_budget,
        )
        own = Standing(
            budget.edits_in_group(now.edits, nodes),
            columns(now.labels, nodes[groups.width :] - budget.real),
            now.fit.at(nodes),
            now.influence.at(nodes),
        )
        source, partner, label, made = _steps(choose, weights, own_arena, own, walk.pace)
        return nodes[source], nodes[partner], label, made

    # One group fits a CPU's cache; an accelerator needs width.
    at_once = None if jax.default_backend() == "cpu" else len(groups.nodes)
    picks = jax.lax.map(in_group, (groups.nodes, budget.by_group(now.edits)), batch_size=at_once)

    def place(carry: tuple, pick: list[Array]) -> tuple[tuple, None]:
        (edits, labels), (source, partner, label, made) = carry, pick
        edits, made = edits.extend(source, partner, made)
        nodes = jnp.where(made, source - budget.real, budget.nodes)
        return (edits, labels.at[nodes].set(label, mode="drop")), None

    (edits, labels), _ = jax.lax.scan(place, (now.edits, now.labels), [each.T for each in picks])
    after = Standing.of(arena, edits, labels, now)
    gain = after.outcome(arena)[1] - now.outcome(arena)[1]
    return _Walk(after, gain / jnp.maximum(edits.count - now.edits.count, 1))


def _steps(
    choose: Chooser, weights: Any, arena: Arena, first: Standing, pace: Array
) -> tuple[Array, ...]:
    """A group's sources, partners and labels, and whether each step could be made."""

    def step(carry: tuple, _: None) -> tuple[tuple, tuple]:
        edits, labels, allowed = carry
        degrees = arena.budget.degrees * allowed.any(axis=1)
        budget = arena.budget.replace(allowed=allowed, degrees=degrees)
        now = first.replace(edits=edits, labels=labels)
        node, partner, label = choose(weights, arena.replace(budget=budget), now, pace)
        source, made = budget.real + node, budget.room(edits)[node] > 0
        # Only a refit can tell what a second edge to this partner would be worth.
        allowed = allowed.at[:, partner].set(False)
        carry = edits.add(source, partner), labels.at[node].set(label), allowed
        return carry, (source, partner, label, made)

    carry = first.edits, first.labels, arena.budget.allowed
    return jax.lax.scan(step, carry, length=STEPS_IN_A_STRIDE)[1]
