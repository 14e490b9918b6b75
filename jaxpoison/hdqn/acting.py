"""Masked epsilon-greedy choices, level by level."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison._utils.errors import InputError
from jaxpoison.hdqn.problem import Options, Problem, PyTree, QNetwork

ONE_EACH = "the network must give one Q-value for each candidate"


class Decision(NamedTuple):
    """One step's choices, in the form that replay keeps."""

    situation: PyTree
    options: tuple[Options, ...]  # a shortlist for each level, the chosen action first
    explored: Array  # [levels]: whether the choice differed from the greedy one


def _legal_at(quantile: Array, legal: Array) -> Array:
    """The legal action at `quantile`: a uniform draw from one random number, not one an action."""
    count = legal.sum()
    rank = jnp.minimum((quantile * count).astype(count.dtype), count - 1)
    return (jnp.cumsum(legal) <= rank).sum()


def _group_winners(values: Array, groups: int) -> Array:
    """The argmax of each of `groups` slices: cheaper than top-k, and it holds the best action."""
    width = -(-len(values) // groups)
    padded = jnp.pad(values, (0, groups * width - len(values)), constant_values=-jnp.inf)
    winners = padded.reshape(groups, width).argmax(axis=1) + width * jnp.arange(groups)
    return jnp.minimum(winners, len(values) - 1)


def select(options: Options, actions: Array) -> Options:
    """`options`, cut down to `actions`."""
    candidates = jax.tree.map(lambda rows: rows[actions], options.candidates)
    return options.replace(candidates=candidates, legal=options.legal[actions])


def decide(
    key: Array,
    problem: Problem,
    network: QNetwork,
    params: PyTree,
    state: PyTree,
    epsilon: Array,
    shortlist: int | None,
) -> tuple[tuple[Array, ...], Decision]:
    """Choose at every level, each at random with probability `epsilon`."""
    situation = problem.situation(state)
    encoding = network.encode(params, problem, situation)
    noise = jax.random.uniform(key, (problem.levels, 2))
    chosen: tuple[Array, ...] = ()
    kept, explored = [], []
    for level, (coin, quantile) in enumerate(noise):
        options = problem.options(state, chosen)
        values = network.values(params, level, encoding, options)
        chex.assert_equal_shape(
            [values, options.legal], custom_message=ONE_EACH, exception_type=InputError
        )
        values = jnp.where(options.legal, values, -jnp.inf)
        winners = _group_winners(values, shortlist or len(values))
        greedy = winners[values[winners].argmax()]
        action = jnp.where(coin < epsilon, _legal_at(quantile, options.legal), greedy)
        chosen += (action,)
        kept.append(select(options, jnp.concatenate([action[None], winners])))
        explored.append(action != greedy)
    return chosen, Decision(situation, tuple(kept), jnp.stack(explored))
