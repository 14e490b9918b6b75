"""Episodes on a large graph: each group takes a few steps, and one refit serves them all."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm import tqdm

from jaxpoison._utils.checkpoints import Checkpoint
from jaxpoison._utils.sharding import replicate, shard, sharded_vmap, to_host
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState, Start
from jaxpoison.graph.ops.classwise import columns
from jaxpoison.graph.surrogate.objective import Objective

# Set by hand. More steps to a refit are faster, but act on staler gradients. In a long episode one
# edge changes little, so there the number of refits is what is fixed.
STEPS_PER_REFIT, MOST_REFITS = 4, 200
PARTS = 50  # of an episode, between which it may be saved
# From one group, as if it were the whole graph, to an injected node's place among the group's
# injected nodes, its partner and its label. It is a pytree, so that its weights are traced.
Chooser = Callable[[InjectionProblem, SearchState], tuple[Array, ...]]


def play(
    problem: InjectionProblem, choose: Chooser, starts: Start, saved: Checkpoint, bar: tqdm
) -> tuple[Plan, np.ndarray]:
    """One episode from each of `starts`: the plans, and the errors expected of them."""
    problem, edges = replicate(problem), problem.budget.edges
    blank = starts.plan.edges[..., 0] == len(problem.task.adjacency.degree)
    steps = blank[0].sum()

    def part(number: int, episodes: SearchState) -> SearchState:
        episodes = shard(episodes)
        while (edges - to_host(episodes.edits.count).min()) * PARTS > (PARTS - number - 1) * steps:
            episodes = _advance(choose, problem, episodes)
        return episodes

    def on_parts(count: int) -> None:
        bar.update(count * int(blank.sum()) // PARTS)

    episodes = saved.loop(part, _begin(problem, starts), PARTS, on_parts)
    return to_host(_outcomes(problem, episodes))


@jax.jit
def _begin(problem: InjectionProblem, starts: Start) -> SearchState:
    return shard(sharded_vmap(SearchState.first, problem)(starts))


@jax.jit
def _outcomes(problem: InjectionProblem, episodes: SearchState) -> tuple[Plan, Array]:
    return replicate(sharded_vmap(lambda problem, now: now.outcome(problem), problem)(episodes))


@functools.partial(jax.jit, donate_argnames="episodes")
def _advance(choose: Chooser, problem: InjectionProblem, episodes: SearchState) -> SearchState:
    return shard(sharded_vmap(_advance_one, choose, problem)(episodes))


def _advance_one(choose: Chooser, problem: InjectionProblem, now: SearchState) -> SearchState:
    budget = problem.budget
    groups: Any = budget.groups
    trains = jnp.zeros(len(now.edits.degree), bool).at[problem.task.idx_train].set(True)

    def in_group(group: tuple[Array, Budget]) -> tuple[Array, ...]:
        nodes, own_budget = group
        places = jnp.where(columns(trains, nodes), jnp.arange(len(nodes)), len(nodes))
        novelty = columns(problem.surrogate.novelty, nodes)
        own_problem = problem.replace(
            task=problem.task.replace(idx_train=places),
            objective=Objective(columns(problem.objective.beliefs, nodes)),
            # A trained model's gradient would cost each group a pass over the whole graph.
            surrogate=problem.surrogate.replace(novelty=novelty, model=None),
            budget=own_budget,
        )
        edits = budget.edits_in_group(now.edits, nodes)
        labels = columns(now.labels, nodes[groups.width :] - budget.real)
        fit, influence = now.fit.at(nodes), now.influence.at(nodes)
        own = now.replace(edits=edits, labels=labels, fit=fit, influence=influence)
        source, partner, label, made = _steps(choose, own_problem, own)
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
    return after.replace(recent_reward=gain / jnp.maximum(edits.count - now.edits.count, 1))


def _steps(choose: Chooser, problem: InjectionProblem, first: SearchState) -> tuple[Array, ...]:
    """A group's sources, partners and labels, and whether each step could be made."""

    def step(carry: tuple, _: None) -> tuple[tuple, tuple]:
        edits, labels, allowed = carry
        degrees = problem.budget.degrees * allowed.any(axis=1)
        budget = problem.budget.replace(allowed=allowed, degrees=degrees)
        now = first.replace(edits=edits, labels=labels)
        node, partner, label = choose(problem.replace(budget=budget), now)
        source, made = budget.real + node, budget.room(edits)[node] > 0
        # Only a refit can tell what a second edge to this partner would be worth.
        allowed = allowed.at[:, partner].set(False)
        carry = edits.add(source, partner), labels.at[node].set(label), allowed
        return carry, (source, partner, label, made)

    carry = first.edits, first.labels, problem.budget.allowed
    steps = max(STEPS_PER_REFIT, problem.budget.edges // MOST_REFITS)
    return jax.lax.scan(step, carry, length=steps)[1]
