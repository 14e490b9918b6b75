"""A batch of episodes played in lockstep, with one update after each step.

The episodes are split over the devices. Every device holds the whole learner and makes the same
update, so their number does not change what is learned.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.sharding import replicate, shard, sharded_vmap
from jaxpoison.hdqn.acting import Decision, decide
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.learner import Learner, Replay, Transition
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

    def last_transition(self, final_reward: Array | float) -> Transition:
        options = self.waiting.options[0]
        ended = options.replace(legal=jnp.zeros_like(options.legal))
        reward = self.waiting_reward + final_reward
        return Transition(self.waiting, reward, self.waiting.situation, ended)


class _Player(struct.PyTreeNode):
    """What the episodes of a batch share. Its methods play one of them."""

    problem: Problem
    network: QNetwork = struct.field(pytree_node=False)
    params: PyTree
    shortlist: int | None = struct.field(pytree_node=False)

    def act(self, key: Array, state: PyTree, epsilon: Array) -> tuple[tuple[Array, ...], Decision]:
        return decide(key, self.problem, self.network, self.params, state, epsilon, self.shortlist)

    def begin(self, key: Array, start: PyTree) -> Episode:
        state, zero = self.problem.reset(key, start), jnp.zeros((), jnp.float32)
        _, shapes = jax.eval_shape(lambda: self.act(key, state, zero))
        blank = jax.tree.map(jnp.zeros_like, shapes)
        return Episode(state, blank, zero, jnp.zeros((), jnp.int32), zero)

    def step(self, now: Episode, key: Array, epsilon: Array) -> tuple[Episode, Transition, Array]:
        """Act once. Also returns the transition that this completes, and whether there is one."""
        act_key, step_key = jax.random.split(key)
        chosen, decision = self.act(act_key, now.state, epsilon)
        state, reward = self.problem.step(step_key, now.state, chosen)
        chex.assert_rank(reward, 0)
        options = decision.options[0]
        alive = options.legal[0]
        kept, paid = optax.tree.where(alive, (decision, reward), (now.waiting, now.waiting_reward))
        total_reward = now.total_reward + jnp.where(alive, reward, 0)
        after = Episode(state, kept, paid, now.steps + alive, total_reward)
        completed = Transition(now.waiting, now.waiting_reward, decision.situation, options)
        return after, completed, alive & (now.steps > 0)


class Held(NamedTuple):
    """A transition that waits for its share of the final reward."""

    transition: Transition
    episode: Array
    step: Array


class State(NamedTuple):
    """A batch of episodes under way, with the agent that plays them.

    Attributes:
        learner: the agent: `params`, `target_params`, `optimiser_state` and `replay`.
        episodes: for each episode, the problem's `state`, its `steps` and its `total_reward`.
        held: transitions that wait for their share of a final reward, if the problem pays shares.
        time: steps taken since `init`.
        total_loss: the sum of their losses.
    """

    learner: Any
    episodes: Episode
    held: Replay | None
    time: Array
    total_loss: Array


class Info(NamedTuple):
    """What happened in one `step`.

    Attributes:
        loss: the Q-learning loss of the update's minibatch.
        rewards: `[episodes]` rewards; 0 for an episode that had ended.
        active: `[episodes]` booleans: whether each took an action.
    """

    loss: Array
    rewards: Array
    active: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Batch:
    """The results of one batch of episodes. Arrays have one entry for each episode.

    Attributes:
        outcomes: what `Problem.finish` made of each last state.
        returns: the undiscounted sum of each episode's rewards, with the final one.
        steps: how many actions each took.
        loss: the mean Q-learning loss over the batch's updates.
    """

    outcomes: PyTree
    returns: Any
    steps: Any
    loss: Any


def init(
    keys: Array,
    problem: Problem,
    network: QNetwork,
    params: PyTree,
    starts: PyTree,
    cfg: Config = Config(),
    learner: Learner | None = None,
) -> State:
    """Start a batch of episodes. It is pure, as are `step` and `finish`.

    Args:
        keys: one random key for each episode.
        problem: the environment.
        network: the Q-network.
        params: its first weights.
        starts: what `problem.reset` takes, stacked over the episodes.
        cfg: how the agent learns.
        learner: the `learner` of an earlier batch's last state, to go on with its weights,
            optimiser state and replay buffer in place of `params`.

    Returns:
        The state before the first step.

    Example:
        >>> from jaxpoison import hdqn, nipa
        >>> env, network = nipa.Environment.create(key, graph), nipa.Network()
        >>> keys, starts = jax.random.split(key, 8), jax.numpy.zeros(8, int)
        >>> state = hdqn.init(keys, env, network, network.init(key, env), starts)
        >>> state, info = jax.lax.scan(
        ...     lambda state, key: hdqn.step(key, state, env, network, 0.1),
        ...     state,
        ...     jax.random.split(key, env.horizon),
        ... )
        >>> state, batch = hdqn.finish(state, env)
        >>> batch.returns.shape
        (8,)
    """
    state = _begin(keys, starts, _Player(problem, network, params, cfg.shortlist))
    at_once = len(keys) if state.held is None else len(keys) * problem.horizon
    require(at_once <= cfg.replay_capacity, f"replay_capacity must be at least {at_once}")
    return state._replace(learner=learner or _new_learner(params, state.episodes, cfg))


@jax.jit
def _begin(keys: Array, starts: PyTree, player: _Player) -> State:
    episodes, held = shard(sharded_vmap(_Player.begin, player)(keys, starts)), None
    first = jax.tree.map(lambda leaf: leaf[0], episodes)
    if jax.eval_shape(player.problem.finish, first.state)[1].ndim:
        example = Held(first.last_transition(0.0), first.steps, first.steps)
        held = Replay.empty(example, len(keys) * player.problem.horizon)
    return placed(State(None, episodes, held, jnp.int32(0), jnp.float32(0)))


@jax.jit
def _new_learner(params: PyTree, episodes: Episode, cfg: Config) -> Learner:
    """A learner whose replay fits the transitions of `episodes`."""
    example = jax.tree.map(lambda leaf: leaf[0], episodes).last_transition(0.0)
    return replicate(Learner.create(params, example, cfg))


def placed(state: State) -> State:
    """With the episodes split over the devices, and the rest on each of them."""
    return State(replicate(state.learner), shard(state.episodes), *replicate(state[2:]))


@functools.partial(jax.jit, static_argnames="network", inline=True)
def step(
    key: Array,
    state: State,
    problem: Problem,
    network: QNetwork,
    epsilon: Any,
    cfg: Config = Config(),
) -> tuple[State, Info]:
    """Take one action in every episode, then update the agent once from replay.

    Call it `problem.horizon` times between `init` and `finish`; `init` has an example.

    Args:
        key: a random key.
        state: from `init` or the last step.
        problem: the environment.
        network: the Q-network.
        epsilon: the chance of a random choice at each level: one number, or one for each episode.
        cfg: how the agent learns, as given to `init`.

    Returns:
        The next state, and the step's loss and rewards.
    """
    learner, before, held = state[:3]
    count = len(before.steps)
    chex.assert_is_broadcastable(jnp.shape(epsilon), (count,), exception_type=InputError)
    keys = jax.random.split(key, count + 1)
    playing = sharded_vmap(_Player.step, _Player(problem, network, learner.params, cfg.shortlist))
    episodes, transitions, valid = playing(before, keys[1:], jnp.broadcast_to(epsilon, count))
    transitions, valid, steps = replicate((transitions, valid, episodes.steps))
    if held is None:
        learner = learner.remember(transitions, valid)
    else:
        held = held.add(Held(transitions, jnp.arange(count), steps - 2), valid)
    learner, loss = learner.update(keys[0], problem, network, cfg)
    active = episodes.steps > before.steps
    after = State(learner, episodes, held, state.time + 1, state.total_loss + loss)
    return placed(after), Info(loss, jnp.where(active, episodes.waiting_reward, 0), active)


@functools.partial(jax.jit, inline=True)
def finish(state: State, problem: Problem) -> tuple[State, Batch]:
    """End a batch: pay the final rewards, and store each episode's last transition in replay.

    Args:
        state: from the last `step`.
        problem: the environment.

    Returns:
        The state, whose `learner` the next batch's `init` takes, and the episodes' results.
    """
    learner, episodes, held = state[:3]
    outcomes, final_rewards = replicate(sharded_vmap(type(problem).finish, problem)(episodes.state))
    episodes = replicate(episodes.replace(state=None))
    last_rewards = final_rewards
    if held is not None:
        shares, (transitions, episode, number) = final_rewards, held.items
        paid = transitions._replace(reward=transitions.reward + shares[episode, number])
        learner = learner.remember(paid, jnp.arange(len(number)) < held.size)
        last_rewards = shares[jnp.arange(len(shares)), episodes.steps - 1]
        final_rewards = shares.sum(axis=1)
    transitions = jax.vmap(Episode.last_transition)(episodes, last_rewards)
    learner = learner.remember(transitions, episodes.steps > 0)
    returns, loss = episodes.total_reward + final_rewards, state.total_loss / state.time
    batch = Batch(outcomes, returns, episodes.steps, loss)
    return placed(state._replace(learner=learner)), replicate(batch)
