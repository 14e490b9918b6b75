"""RATA's decision process: add a fact as a head, a relation and a tail, until the budget is gone.

Every relation also runs backwards, so the head is always one of the target's two entities.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.hdqn import Options
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle
from jaxpoison.rata import features
from jaxpoison.rata.config import Config, Reward
from jaxpoison.rata.features import STOP, State
from jaxpoison.rata.pools import TINY, Pool

HEAD_LEVEL, RELATION_LEVEL, TAIL_LEVEL = range(3)


class Outcome(NamedTuple):
    chosen: Array  # [horizon] places in the pool, then -1
    gain: Array  # how far the oracle's score moved the wanted way


class Rules(struct.PyTreeNode):
    sign: float
    slope: float  # from scores to logits
    length_bonus: float
    may_stop: bool
    risks_add: bool
    horizon: int = struct.field(pytree_node=False)
    directed_relations: int = struct.field(pytree_node=False)
    shares_credit: bool = struct.field(pytree_node=False)
    reward: Reward | None = struct.field(pytree_node=False)

    @classmethod
    def of(cls, cfg: Config, slope: float, relations: int) -> Self:
        directed_relations = min(cfg.ways or 2 * relations, 2 * relations)
        numbers = (cfg.sign, abs(slope), float(cfg.length_bonus), cfg.may_stop, cfg.risk == "sum")
        return cls(*numbers, cfg.most_facts, directed_relations, cfg.credit == "shared", cfg.reward)

    def pay(self, gain: Array, facts: Array, risk: Array) -> Array:
        """The final reward: the user's, or else the paper's on the logit scale."""
        if self.reward is None:
            paid = self.slope * gain * (1 - 1 / jnp.maximum(facts, 1) + self.length_bonus)
        else:
            paid = jnp.asarray(self.reward(self.slope * gain, facts, risk), jnp.float32)
            require(paid.ndim == 0, f"reward must return one number, not {list(paid.shape)}")
        return jnp.where(facts > 0, paid, 0)


class Environment(struct.PyTreeNode):
    """An `hdqn.Problem`. An episode starts from the number of a pool."""

    rules: Rules
    oracle: Oracle
    pools: Pool
    unpoisoned: Array  # the oracle's score for each pool's target with nothing added

    @classmethod
    def of(cls, rules: Rules, oracle: Oracle, pools: Pool) -> Self:
        return cls(rules, oracle, pools, _unpoisoned(oracle, pools))

    @property
    def levels(self) -> int:
        return 3

    @property
    def horizon(self) -> int:
        return self.rules.horizon

    def reset(self, key: Array, start: Array) -> State:
        pool = jax.tree.map(lambda leaf: leaf[start], self.pools)
        return State.first(start, pool, self.horizon)

    def situation(self, state: State) -> Array:
        return features.of_state(state)

    def options(self, state: State, chosen: tuple[Array, ...]) -> Options:
        pool, level = state.pool, len(chosen)
        legal = state.unused & (pool.risk <= state.left) & ~state.stopped
        if level == HEAD_LEVEL:
            members = legal[None] & (pool.side[None] == jnp.arange(STOP + 1)[:, None])
            possible = members.any(axis=1).at[STOP].set(legal.any() & self.rules.may_stop)
            return Options(None, features.of_heads(state, members), possible)
        legal &= pool.side == chosen[0]
        if level == RELATION_LEVEL:
            members = legal[None] & (
                pool.slot[None] == jnp.arange(self.rules.directed_relations)[:, None]
            )
            rows, legal = features.of_groups(state, members), members.any(axis=1)
        else:
            rows, legal = features.of_facts(state), legal & (pool.slot == chosen[1])
        # After a stop, the later levels have one choice, which shows nothing and does nothing.
        stopping = chosen[0] == STOP
        legal |= stopping & (jnp.arange(len(legal)) == 0)
        return Options(features.of_head(state, chosen[0]), rows * ~stopping, legal)

    def step(self, key: Array, state: State, chosen: tuple[Array, ...]) -> tuple[State, Array]:
        fact, zero = chosen[TAIL_LEVEL], jnp.zeros((), jnp.float32)
        fits = state.unused[fact] & (state.pool.risk[fact] <= state.left)
        adds = fits & ~state.stopped & (chosen[HEAD_LEVEL] != STOP)
        return state.after(fact, adds, self.rules.risks_add), zero

    def finish(self, state: State) -> tuple[Outcome, Array]:
        # One episode's refit fits in a CPU's cache; a batch of them does not.
        one_by_one = jax.default_backend() == "cpu"
        settle = jax.custom_batching.sequential_vmap(_settle) if one_by_one else _settle
        return settle(self, state)


def _settle(env: Environment, state: State) -> tuple[Outcome, Array]:
    pool, rules, added = state.pool, env.rules, jnp.float32(state.chosen >= 0)

    def gain_with(weights: Array) -> Array:
        side, directed_relation, partner = (
            ids[state.chosen] for ids in (pool.side, pool.directed_relation, pool.partner)
        )
        poison = LocalFacts(side, directed_relation, partner, weights)
        local_facts = jax.tree.map(lambda *parts: jnp.concatenate(parts), pool.own, poison)
        return rules.sign * (
            env.oracle.score(pool.target, local_facts) - env.unpoisoned[state.start]
        )

    length, risks = added.sum(), jnp.where(added, pool.risk[state.chosen], 0)
    risk = jnp.where(rules.risks_add, risks.sum(), risks.max())
    if not rules.shares_credit:
        gain = gain_with(added)
        return Outcome(state.chosen, gain * (length > 0)), rules.pay(gain, length, risk)
    gain, margins = jax.value_and_grad(gain_with)(added)
    paid, worth = jax.value_and_grad(rules.pay)(gain, length, risk)
    # Each fact gets its marginal gain. What those leave unexplained is shared by their size.
    margins, sizes = worth * margins * added, (jnp.abs(margins) + TINY) * added
    shares = margins + (paid - margins.sum()) * sizes / jnp.maximum(sizes.sum(), TINY)
    return Outcome(state.chosen, gain * (length > 0)), shares


@jax.jit
def _unpoisoned(oracle: Oracle, pools: Pool) -> Array:
    return jax.vmap(oracle.score)(pools.target, pools.own)
