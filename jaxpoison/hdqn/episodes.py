"""A batch of episodes played in lockstep, with one update after each step.

The episodes are split over the devices. Every device holds the whole learner and makes the same
update, so their number does not change what is learned.
"""

import functools
from typing import NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxpoison._utils.sharding import replicate, shard, sharded_vmap
from jaxpoison.hdqn.acting import Decision, decide
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.learner import Learner, Transition
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork
from jaxpoison.hdqn.replay import Replay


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
        network: QNetwork,
        problem: Problem,
        params: PyTree,
        cfg: Config,
        key: Array,
        start: PyTree,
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


class Held(NamedTuple):
    """A transition that waits for its share of the final reward."""

    transition: Transition
    episode: Array
    step: Array


@functools.partial(jax.jit, static_argnames="network")
def begin(
    keys: Array, starts: PyTree, problem: Problem, network: QNetwork, params: PyTree, cfg: Config
) -> tuple[Episode, Replay | None]:
    """One episode for each key and start, and room to hold their steps if the problem needs it."""
    start = sharded_vmap(functools.partial(Episode.begin, network), problem, params, cfg)
    episodes = shard(start(keys, starts))
    first = jax.tree.map(lambda leaf: leaf[0], episodes)
    if jax.eval_shape(problem.finish, first.state)[1].ndim == 0:
        return episodes, None
    example = Held(first.last_transition(0.0), first.steps, first.steps)
    return episodes, replicate(Replay.empty(example, len(keys) * problem.horizon))


@jax.jit
def new_learner(params: PyTree, episodes: Episode, cfg: Config) -> Learner:
    """A learner whose replay fits the transitions of `episodes`."""
    example = jax.tree.map(lambda leaf: leaf[0], episodes).last_transition(0.0)
    return replicate(Learner.create(params, example, cfg))


@functools.partial(
    jax.jit, static_argnames="network", donate_argnames=("learner", "episodes", "held")
)
def advance(
    key: Array,
    learner: Learner,
    episodes: Episode,
    held: Replay | None,
    span: tuple[int, int],
    epsilons: Array,
    problem: Problem,
    network: QNetwork,
    cfg: Config,
) -> tuple[Learner, Episode, Replay | None, Array]:
    """Play and learn through the steps in `span`. Also returns the sum of the losses.

    Each step's key comes from its number, so the result does not depend on the spans.
    """

    def act(
        problem: Problem, params: PyTree, cfg: Config, episode: Episode, key: Array, epsilon: Array
    ) -> tuple:
        return episode.step(key, epsilon, problem, network, params, cfg)

    def step(number: Array, carry: tuple) -> tuple:
        learner, episodes, held, total_loss = carry
        keys = jax.random.split(jax.random.fold_in(key, number), len(epsilons) + 1)
        playing = sharded_vmap(act, problem, learner.params, cfg)
        episodes, transitions, valid = playing(episodes, keys[1:], epsilons)
        transitions, valid, steps = replicate((transitions, valid, episodes.steps))
        if held is None:
            learner = learner.remember(transitions, valid)
        else:
            held = held.add(Held(transitions, jnp.arange(len(valid)), steps - 2), valid)
        learner, loss = learner.update(keys[0], problem, network, cfg)
        return replicate(learner), shard(episodes), replicate(held), replicate(total_loss + loss)

    first = learner, episodes, held, jnp.zeros((), jnp.float32)
    learner, episodes, held, loss = jax.lax.fori_loop(*span, step, first)
    return replicate(learner), shard(episodes), replicate(held), replicate(loss)


@functools.partial(jax.jit, donate_argnames="learner")
def finish(
    learner: Learner, episodes: Episode, held: Replay | None, problem: Problem
) -> tuple[Learner, PyTree, Array]:
    """Store each episode's last step. Also returns the outcomes and undiscounted returns."""
    outcomes, final_rewards = replicate(sharded_vmap(type(problem).finish, problem)(episodes.state))
    episodes = replicate(episodes.replace(state=None))
    last_rewards = final_rewards
    if held is not None:
        shares, (transitions, episode, step) = final_rewards, held.items
        paid = transitions._replace(reward=transitions.reward + shares[episode, step])
        learner = learner.remember(paid, jnp.arange(len(step)) < held.size)
        last_rewards = shares[jnp.arange(len(shares)), episodes.steps - 1]
        final_rewards = shares.sum(axis=1)
    transitions = jax.vmap(Episode.last_transition)(episodes, last_rewards)
    learner = learner.remember(transitions, episodes.steps > 0)
    return replicate((learner, outcomes, episodes.total_reward + final_rewards))
