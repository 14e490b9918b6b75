"""Learning from replay: the buffer, the Q-learning loss, and one update of the agent."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxpoison._utils.rates import is_optimiser
from jaxpoison.hdqn.acting import Decision, select
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.problem import Options, Problem, PyTree, QNetwork


class Transition(NamedTuple):
    decision: Decision
    reward: Array
    next_situation: PyTree
    next_options: Options  # level 0; nothing is legal once the episode has ended


class Replay(struct.PyTreeNode):
    """A ring buffer of fixed-shape arrays."""

    items: PyTree  # arrays whose first axis is the capacity
    cursor: Array
    size: Array

    @classmethod
    def empty(cls, example: PyTree, capacity: int) -> Self:
        """A buffer for items with the shapes and types of `example`."""
        items = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), example)
        return cls(items, jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def add(self, batch: PyTree, valid: Array) -> Self:
        """Store the `valid` items of `batch` over the oldest ones."""
        capacity = len(jax.tree.leaves(self.items)[0])
        count = valid.sum(dtype=jnp.int32)
        slots = jnp.where(valid, (self.cursor + jnp.cumsum(valid) - 1) % capacity, capacity)
        items = jax.tree.map(
            lambda stored, new: stored.at[slots].set(new, mode="drop"), self.items, batch
        )
        size = jnp.minimum(self.size + count, capacity)
        return type(self)(items, (self.cursor + count) % capacity, size)

    def sample(self, key: Array, count: int) -> PyTree:
        """`count` stored items, drawn uniformly with replacement."""
        slots = jax.random.randint(key, (count,), 0, self.size)
        return jax.tree.map(lambda stored: stored[slots], self.items)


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
        best = values.max(where=options.legal, initial=-jnp.inf) * _unit(options)
        return jnp.where(options.legal.any(), best, 0)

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
    targets = [target / _unit(each) for target, each in zip(targets, options, strict=True)]
    return optax.huber_loss(jnp.stack(values), jax.lax.stop_gradient(jnp.stack(targets))).sum()


def _unit(options: Options) -> Array | float:
    # An empty slot of replay holds zeros.
    return 1.0 if options.unit is None else jnp.where(options.unit > 0, options.unit, 1)


def _optimiser(cfg: Config) -> optax.GradientTransformation:
    rate: Any = cfg.learning_rate
    # Flattening makes the update one kernel, not several for each weight array.
    return rate if is_optimiser(rate) else optax.flatten(optax.adam(rate))


class Learner(struct.PyTreeNode):
    params: PyTree
    target_params: PyTree
    optimiser_state: optax.OptState
    replay: Replay
    updates: Array

    @classmethod
    def create(cls, params: PyTree, example: Transition, cfg: Config) -> Self:
        replay = Replay.empty(example, cfg.replay_capacity)
        return cls(params, params, _optimiser(cfg).init(params), replay, jnp.zeros((), jnp.int32))

    def remember(self, transitions: Transition, valid: Array) -> Self:
        return self.replace(replay=self.replay.add(transitions, valid))

    def update(
        self, key: Array, problem: Problem, network: QNetwork, cfg: Config
    ) -> tuple[Self, Array]:
        """One gradient step on a minibatch; also returns its loss."""
        batch = self.replay.sample(key, cfg.minibatch)

        def loss(params: PyTree) -> Array:
            shared = params, self.target_params, problem, network, cfg.discount
            losses = jax.vmap(lambda transition: transition_loss(*shared, transition))(batch)
            return losses.mean() * (self.replay.size > 0)

        value, grads = jax.value_and_grad(loss)(self.params)
        changes, optimiser_state = _optimiser(cfg).update(grads, self.optimiser_state, self.params)
        params, updates = optax.apply_updates(self.params, changes), self.updates + 1
        is_due = updates % cfg.target_period == 0
        target_params = optax.tree.where(is_due, params, self.target_params)
        return type(self)(params, target_params, optimiser_state, self.replay, updates), value
