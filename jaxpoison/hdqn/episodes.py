"""A batch of episodes played in lockstep, with one update after each step."""

import functools
from typing import Self

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxpoison.hdqn.acting import Decision, decide
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.learner import Learner
from jaxpoison.hdqn.loss import Transition
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork


class Episode(struct.PyTreeNode):
    """An episode under way.

    Its last decision waits here, since replay also needs the state that follows or, if the
    episode turns out to be over, the final reward.
    """

    state: PyTree
    waiting: Decision
    waiting_reward: Array
    steps: Array
    total_reward: Array

    @classmethod
    def begin(
        cls,
        key: Array,
        start: PyTree,
        problem: Problem,
        network: QNetwork,
        params: PyTree,
        cfg: Config,
    ) -> Self:
        state = problem.reset(key, start)
        zero = jnp.zeros((), jnp.float32)
        _, shapes = jax.eval_shape(
            lambda: decide(key, problem, network, params, state, zero, cfg.shortlist)
        )
        blank = jax.tree.map(jnp.zeros_like, shapes)
        return cls(state, blank, zero, jnp.zeros((), jnp.int32), zero)

    def step(
        self,
        key: Array,
        epsilon: Array,
        problem: Problem,
        network: QNetwork,
        params: PyTree,
        cfg: Config,
    ) -> tuple[Self, Transition, Array]:
        """Act once. Also returns the transition that this completes, and whether there is one."""
        act_key, step_key = jax.random.split(key)
        chosen, decision = decide(
            act_key, problem, network, params, self.state, epsilon, cfg.shortlist
        )
        state, reward = problem.step(step_key, self.state, chosen)
        chex.assert_rank(reward, 0)
        alive = decision.options[0].legal[0]
        episode = type(self)(
            state,
            optax.tree.where(alive, decision, self.waiting),
            jnp.where(alive, reward, self.waiting_reward),
            self.steps + alive,
            self.total_reward + jnp.where(alive, reward, 0),
        )
        completed = Transition(
            self.waiting, self.waiting_reward, decision.situation, decision.options[0]
        )
        return episode, completed, alive & (self.steps > 0)

    def last_transition(self, final_reward: Array | float) -> Transition:
        options = self.waiting.options[0]
        ended = options.replace(legal=jnp.zeros_like(options.legal))
        reward = self.waiting_reward + final_reward
        return Transition(self.waiting, reward, self.waiting.situation, ended)


@functools.partial(jax.jit, static_argnames="network")
def begin(
    keys: Array, starts: PyTree, problem: Problem, network: QNetwork, params: PyTree, cfg: Config
) -> Episode:
    """One episode for each key and start."""
    return jax.vmap(lambda key, start: Episode.begin(key, start, problem, network, params, cfg))(
        keys, starts
    )


@jax.jit
def new_learner(params: PyTree, episodes: Episode, cfg: Config) -> Learner:
    """A learner whose replay fits the transitions of `episodes`."""
    example = jax.tree.map(lambda leaf: leaf[0], episodes).last_transition(0.0)
    return Learner.create(params, example, cfg)


@functools.partial(jax.jit, static_argnames="network", donate_argnames=("learner", "episodes"))
def advance(
    key: Array,
    learner: Learner,
    episodes: Episode,
    span: tuple[int, int],
    epsilons: Array,
    problem: Problem,
    network: QNetwork,
    cfg: Config,
) -> tuple[Learner, Episode, Array]:
    """Play and learn through the steps in `span`. Also returns the sum of the losses.

    Each step's key comes from its number, so the result does not depend on the spans.
    """

    def step(number: Array, carry: tuple[Learner, Episode, Array]) -> tuple:
        learner, episodes, total_loss = carry
        keys = jax.random.split(jax.random.fold_in(key, number), len(epsilons) + 1)
        episodes, transitions, valid = jax.vmap(
            lambda episode, key, epsilon: episode.step(
                key, epsilon, problem, network, learner.params, cfg
            )
        )(episodes, keys[1:], epsilons)
        learner, loss = learner.remember(transitions, valid).update(keys[0], problem, network, cfg)
        return learner, episodes, total_loss + loss

    return jax.lax.fori_loop(*span, step, (learner, episodes, jnp.zeros((), jnp.float32)))


@functools.partial(jax.jit, donate_argnames="learner")
def finish(learner: Learner, episodes: Episode, problem: Problem) -> tuple[Learner, PyTree, Array]:
    """Store each episode's last step. Also returns the outcomes and undiscounted returns."""
    outcomes, final_rewards = jax.vmap(problem.finish)(episodes.state)
    transitions = jax.vmap(Episode.last_transition)(episodes, final_rewards)
    learner = learner.remember(transitions, episodes.steps > 0)
    return learner, outcomes, episodes.total_reward + final_rewards
