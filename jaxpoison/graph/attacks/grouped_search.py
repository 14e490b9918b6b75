"""Episodes on a large graph: each group takes a few steps, and one refit serves them all."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint
from jaxpoison._utils.sharding import replicate, shard, sharded_vmap, to_host
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState
from jaxpoison.graph.ops.classwise import columns
from jaxpoison.graph.surrogate.objective import Objective

STEPS_PER_REFIT = 4  # set by hand: more are faster, but act on staler gradients
PARTS = 50  # of an episode, between which it may be saved
# From its weights, one group as if it were the whole graph, and the recent gain for an edge, to an
# injected node's place among the group's injected nodes, its partner and its label.
Chooser = Callable[[Any, InjectionProblem, SearchState, Array], tuple[Array, ...]]


class _Episode(struct.PyTreeNode):
    search: SearchState
    recent_reward: Array


def play(
    problem: InjectionProblem,
    choose: Chooser,
    weights: Any,
    labels: np.ndarray,
    saved: Checkpoint,
    on_steps: Callable[[int], Any],
) -> tuple[Plan, np.ndarray]:
    """One episode from each row of `labels`: the plans, and the errors expected of them."""
    problem, edges = replicate(problem), problem.budget.edges

    def part(number: int, episodes: _Episode) -> _Episode:
        episodes = shard(episodes)
        while to_host(episodes.search.edits.count).min() * PARTS < (number + 1) * edges:
            episodes = _advance(choose, weights, problem, episodes)
        return episodes

    def on_parts(count: int) -> None:
        on_steps(count * len(labels) * edges // PARTS)

    episodes = saved.loop(part, _begin(problem, labels), PARTS, on_parts)
    return to_host(_outcomes(problem, episodes.search))


@jax.jit
def _begin(problem: InjectionProblem, labels: Array) -> _Episode:
    searches = sharded_vmap(SearchState.first, problem)(labels)
    return shard(_Episode(searches, jnp.zeros(len(labels), jnp.float32)))


@jax.jit
def _outcomes(problem: InjectionProblem, searches: SearchState) -> tuple[Plan, Array]:
    return replicate(
        sharded_vmap(lambda problem, search: search.outcome(problem), problem)(searches)
    )


@functools.partial(jax.jit, static_argnames="choose", donate_argnames="episodes")
def _advance(
    choose: Chooser, weights: Any, problem: InjectionProblem, episodes: _Episode
) -> _Episode:
    return shard(sharded_vmap(functools.partial(_advance_one, choose), weights, problem)(episodes))


def _advance_one(
    choose: Chooser, weights: Any, problem: InjectionProblem, episode: _Episode
) -> _Episode:
    now, budget = episode.search, problem.budget
    groups: Any = budget.groups
    trains = jnp.zeros(len(now.edits.degree), bool).at[problem.task.idx_train].set(True)

    def in_group(group: tuple[Array, Budget]) -> tuple[Array, ...]:
        nodes, own_budget = group
        places = jnp.where(columns(trains, nodes), jnp.arange(len(nodes)), len(nodes))
        own_problem = problem.replace(
            task=problem.task.replace(idx_train=places),
            objective=Objective(columns(problem.objective.beliefs, nodes)),
            budget=own_budget,
        )
        own = SearchState(
            budget.edits_in_group(now.edits, nodes),
            columns(now.labels, nodes[groups.width :] - budget.real),
            now.fit.at(nodes),
            now.influence.at(nodes),
        )
        source, partner, label, made = _steps(
            choose, weights, own_problem, own, episode.recent_reward
        )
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
    after = SearchState.of(problem, edits, labels, now)
    gain = after.outcome(problem)[1] - now.outcome(problem)[1]
    return _Episode(after, gain / jnp.maximum(edits.count - now.edits.count, 1))


def _steps(
    choose: Chooser,
    weights: Any,
    problem: InjectionProblem,
    first: SearchState,
    recent_reward: Array,
) -> tuple[Array, ...]:
    """A group's sources, partners and labels, and whether each step could be made."""

    def step(carry: tuple, _: None) -> tuple[tuple, tuple]:
        edits, labels, allowed = carry
        degrees = problem.budget.degrees * allowed.any(axis=1)
        budget = problem.budget.replace(allowed=allowed, degrees=degrees)
        now = first.replace(edits=edits, labels=labels)
        node, partner, label = choose(weights, problem.replace(budget=budget), now, recent_reward)
        source, made = budget.real + node, budget.room(edits)[node] > 0
        # Only a refit can tell what a second edge to this partner would be worth.
        allowed = allowed.at[:, partner].set(False)
        carry = edits.add(source, partner), labels.at[node].set(label), allowed
        return carry, (source, partner, label, made)

    carry = first.edits, first.labels, problem.budget.allowed
    return jax.lax.scan(step, carry, length=STEPS_PER_REFIT)[1]
