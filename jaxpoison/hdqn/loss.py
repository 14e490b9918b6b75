"""The Q-learning loss of one transition, summed over the levels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxpoison.hdqn.acting import Decision, select
from jaxpoison.hdqn.problem import Options, Problem, PyTree, QNetwork


class Transition(NamedTuple):
    decision: Decision
    reward: Array
    next_situation: PyTree
    next_options: Options  # level 0; nothing is legal once the episode has ended


def transition_loss(
    params: PyTree,
    target_params: PyTree,
    problem: Problem,
    network: QNetwork,
    discount: float,
    transition: Transition,
) -> Array:
    """Huber loss, whose gradient is the error clipped to [-1, 1].

    The last level learns reward + discount * max Q(next state). Each earlier level shares the
    next one's target, so the reward reaches it at once, unless that level explored: then it
    learns that level's best value instead. This is Watkins's Q(1) within a step.
    """

    def best_value(level: int, situation: PyTree, options: Options) -> Array:
        encoding = network.encode(target_params, problem, situation)
        values = network.values(target_params, level, encoding, options)
        return jnp.where(options.legal.any(), values.max(where=options.legal, initial=-jnp.inf), 0)

    situation, options, explored = transition.decision
    future = best_value(0, transition.next_situation, transition.next_options)
    targets = [transition.reward + discount * future]
    for level in range(problem.levels - 1, 0, -1):
        best = best_value(level, situation, options[level])
        targets.insert(0, jnp.where(explored[level], best, targets[0]))

    encoding = network.encode(params, problem, situation)
    values = [
        network.values(params, level, encoding, select(shortlist, jnp.arange(1)))[0]
        for level, shortlist in enumerate(options)
    ]
    return optax.huber_loss(jnp.stack(values), jax.lax.stop_gradient(jnp.stack(targets))).sum()
