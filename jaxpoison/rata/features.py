"""An episode's state, and what the heads see of it.

No feature names an entity or a relation, so one policy serves any target. The constant factors and
clipping bounds are set by hand, to bring each feature to a size of about 1.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxpoison.rata.pools import TINY, Pool

STOP = 2  # the head level's third choice, after the target's two entities


class State(NamedTuple):
    start: Array
    pool: Pool
    chosen: Array  # [horizon] places in the pool, then -1
    unused: Array  # [candidates]
    left: Array  # the remaining budget
    stopped: Array
    counts: Array  # [2]: facts added to each of the target's entities
    strengths: Array  # [2]: the sum of their strengths
    drift: Array  # [2, dimensions]: the sum of their unit gradients, the riskier weighing more

    @classmethod
    def first(cls, start: Array, pool: Pool, horizon: int) -> "State":
        chosen, pair = jnp.full(horizon, -1, jnp.int32), jnp.zeros(2, jnp.float32)
        drift = jnp.zeros((2, len(pool.gradients)), jnp.float32)
        unused = jnp.isfinite(pool.risk)
        return cls(start, pool, chosen, unused, pool.budget, jnp.array(False), pair, pair, drift)

    def after(self, fact: Array, adds: Array, risks_add: Array | bool) -> "State":
        """With `fact` added or, unless `adds`, stopped."""
        pool, count = self.pool, self.counts.sum()
        on_side = (jnp.arange(2) == pool.side[fact]) & adds
        risk = jnp.where(adds, pool.risk[fact], 0)
        gradient = (0.2 + jnp.sqrt(risk.clip(max=1))) * pool.gradients[:, fact]
        return self._replace(
            chosen=jnp.where((jnp.arange(len(self.chosen)) == count) & adds, fact, self.chosen),
            unused=self.unused & (jnp.arange(len(self.unused)) != fact),
            left=self.left - risk * risks_add,
            stopped=~adds,
            counts=self.counts + on_side,
            strengths=self.strengths + on_side * pool.strength[fact],
            drift=self.drift + on_side[:, None] * gradient[None],
        )

    @property
    def steps_left(self) -> Array:
        return len(self.chosen) - self.counts.sum()


def of_state(state: State) -> Array:
    pool = state.pool
    progress = [
        state.steps_left / len(state.chosen),
        state.left / (pool.budget + TINY),
        jnp.log1p(state.left.clip(max=1e3)),
        jnp.log(state.left.clip(1e-3, 1e3)) / 4,
    ]
    return jnp.concatenate([jnp.stack(progress), pool.target_features, *_of_ends(state).T])


def of_head(state: State, head: Array) -> Array:
    """What has been done to the chosen entity and to the other; or that the choice is to stop."""
    ends, stopping = _of_ends(state), head == STOP
    both = jnp.concatenate([ends[head % 2], ends[1 - head % 2]])
    return jnp.append(both * ~stopping, stopping)


def of_heads(state: State, members: Array) -> Array:
    own = jnp.stack([of_head(state, jnp.array(head)) for head in range(STOP + 1)])
    return jnp.hstack([own, of_groups(state, members)])


def of_groups(state: State, members: Array) -> Array:
    """For each row of the mask `members`, the best of its facts by several measures."""
    strength, spend, overspend, own_drift, other_drift = _measures(state)
    views = [
        strength,
        strength - overspend / 2,
        strength - spend,
        -overspend,
        strength + own_drift,
        strength - other_drift,
        jnp.float32(state.pool.shares_relation),
    ]
    best = [jnp.where(members, view[None], -2).max(axis=1) for view in views]
    return jnp.stack(best, axis=1)


def of_facts(state: State) -> Array:
    cost = state.pool.risk.clip(max=1)
    return jnp.vstack([state.pool.features, cost[None], jnp.stack(_measures(state)[1:])]).T


def _of_ends(state: State) -> Array:
    """`[2, features]` for the target's head and tail."""
    drift = jnp.sqrt(jnp.square(state.drift).sum(axis=1))
    sums = [jnp.log1p(state.counts) / 2, jnp.arcsinh(state.strengths) / 2, jnp.log1p(drift)]
    return jnp.stack([state.pool.target_features[:2], *sums], axis=1)


def _measures(state: State) -> tuple[Array, ...]:
    """For each fact: strength, cost in two ways, and agreement with each entity's drift so far."""
    pool, left = state.pool, state.left + TINY
    spend = (pool.risk / left).clip(max=1)
    # How the fact's risk compares with an even spread of what is left over the remaining steps.
    overspend = jnp.log(spend * state.steps_left + 0.05) / 2
    heading = state.drift / jnp.sqrt(jnp.square(state.drift).sum(axis=1, keepdims=True) + 0.25)
    head, tail = (
        sum(weight * row for weight, row in zip(end, pool.gradients, strict=True))
        for end in heading
    )
    own, other = jnp.where(pool.side == 0, head, tail), jnp.where(pool.side == 0, tail, head)
    return pool.strength, spend, overspend, own, other
