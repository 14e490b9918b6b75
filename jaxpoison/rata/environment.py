"""RATA's decision process: add a fact as a head, a relation and a tail, until the budget is gone.

Every relation also runs backwards, so the head is always one of the target's two entities.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison.hdqn import Options
from jaxpoison.kg import AttackContext, FactPerturbation, KnowledgeGraph, Victim
from jaxpoison.kg.attacks.budget import conclude
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle
from jaxpoison.rata import features
from jaxpoison.rata.config import Config, Reward, require_config
from jaxpoison.rata.features import STOP, State
from jaxpoison.rata.pools import TINY, Candidates, Pool, second_model

HEAD_LEVEL, RELATION_LEVEL, TAIL_LEVEL = range(3)


class Outcome(NamedTuple):
    chosen: Array  # [horizon] places in the pool, then -1
    gain: Array  # how far the oracle's score moved towards the goal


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
    """Adding facts as an `hdqn.Problem`. Build one with `Environment.create`.

    An episode attacks one target. An action is an end of the target (0 for its head, 1 for its
    tail, 2 to stop), a directed relation, and a fact on the target's shortlist. `reset`, `options`,
    `step` and `finish` are pure and written for one episode, so they work under `jit`, `vmap` and
    `scan`. A fact that is used or over budget ends the episode, and later steps change nothing.

    Attributes:
        rules: the settings of the reward and the budget.
        oracle: estimates a target's score after retraining.
        pools: each target's candidate facts, stacked.
        unpoisoned: the oracle's score for each target with nothing added.
        candidates: the host's data behind `poison`.

    Example:
        >>> cfg = jaxpoison.rata.Config(targets=12, most_facts=10, shortlist=64, budget=1.5)
        >>> env = jaxpoison.rata.Environment.create(key, kg, cfg)
        >>> state, chosen = env.reset(key, 0), ()
        >>> for _ in range(env.levels):
        ...     chosen += (jax.jit(env.options)(state, chosen).legal.argmax(),)
        >>> state, reward = jax.jit(env.step)(key, state, chosen)
        >>> env.poison(state).facts.shape
        (1, 3)
    """

    rules: Rules
    oracle: Oracle
    pools: Pool
    unpoisoned: Array
    candidates: Candidates | None = struct.field(pytree_node=False, default=None, repr=False)

    @classmethod
    @driver
    def create(
        cls,
        key: Array,
        kg: KnowledgeGraph,
        cfg: Config = Config(),
        *,
        victim: Victim | None = None,
        stand_in: Victim | None = None,
    ) -> "Environment":
        """Build the environment in which `rata.train` searches, given the same arguments.

        Args:
            key: a random key, which draws the targets and trains the clean models.
            kg: the clean knowledge graph.
            cfg: the targets, budget and reward.
            victim: the clean model that prices facts, if it is already trained.
            stand_in: the clean model that the oracle refits, if it is already trained.

        Returns:
            The environment, for all the targets.
        """
        require_config(cfg)
        context = AttackContext.of(key, kg, cfg, victim)
        candidates = Candidates.of(context, second_model(context, stand_in))
        env = environment_of(candidates, cfg, np.arange(len(context.targets)))
        return env.replace(candidates=candidates)

    @driver
    def poison(self, state: State) -> FactPerturbation:
        """Turn episodes into a poison.

        Args:
            state: one episode's state, or a batch of states for different targets.

        Returns:
            The facts that they added. Targets without an episode get none.
        """
        assert self.candidates, "the environment must come from Environment.create"
        rows, chosen = np.ravel(state.start), np.full((len(self.targets), self.horizon), -1)
        is_valid = len(np.intersect1d(rows, range(len(chosen)))) == len(rows)
        require(is_valid, f"each episode must start from another target, 0 to {len(chosen) - 1}")
        chosen[rows] = np.reshape(state.chosen, (len(rows), -1))
        found = self.candidates
        return conclude(found.context, found.budgets, found.facts(chosen)).poison

    @property
    def targets(self) -> Array:
        """`[targets, 3]` ids of the facts under attack."""
        return self.pools.target

    @property
    def levels(self) -> int:
        """Choices in one action."""
        return 3

    @property
    def horizon(self) -> int:
        """The most steps in an episode: `cfg.most_facts`."""
        return self.rules.horizon

    def reset(self, key: Array, start: Array | int) -> State:
        """Start an episode, with no fact added.

        Args:
            key: unused, since episodes are deterministic.
            start: the row of `targets` to attack.

        Returns:
            The first state.
        """
        pool = jax.tree.map(lambda leaf: leaf[start], self.pools)
        return State.first(jnp.asarray(start), pool, self.horizon)

    def situation(self, state: State) -> Array:
        """Observe a state.

        Args:
            state: the current state.

        Returns:
            A vector of features of the target, the budget left and the facts added.
        """
        return features.of_state(state)

    def options(self, state: State, chosen: tuple[Array, ...] = ()) -> Options:
        """List the actions at level `len(chosen)`.

        Args:
            state: the current state.
            chosen: this step's choices at the earlier levels.

        Returns:
            The candidates' features, and `legal`, the action mask.
        """
        pool, level, chosen = state.pool, len(chosen), tuple(map(jnp.asarray, chosen))
        legal = state.unused & (pool.risk <= state.left) & ~state.stopped
        if level == HEAD_LEVEL:
            members = legal[None] & (pool.side[None] == jnp.arange(STOP + 1)[:, None])
            possible = members.any(axis=1).at[STOP].set(legal.any() & self.rules.may_stop)
            return Options(None, features.of_heads(state, members), possible)
        legal &= pool.side == chosen[0]
        if level == RELATION_LEVEL:
            slots = jnp.arange(self.rules.directed_relations)
            members = legal[None] & (pool.slot[None] == slots[:, None])
            rows, legal = features.of_groups(state, members), members.any(axis=1)
        else:
            rows, legal = features.of_facts(state), legal & (pool.slot == chosen[1])
        # After a stop, the later levels have one choice, which shows nothing and does nothing.
        stopping = chosen[0] == STOP
        legal |= stopping & (jnp.arange(len(legal)) == 0)
        return Options(features.of_head(state, chosen[0]), rows * ~stopping, legal)

    def step(self, key: Array, state: State, chosen: tuple[Array, ...]) -> tuple[State, Array]:
        """Add one fact, or stop.

        Args:
            key: unused, since episodes are deterministic.
            state: the current state.
            chosen: a legal choice for each level.

        Returns:
            The next state, and a reward of 0: `finish` pays it all.
        """
        fact, zero = chosen[TAIL_LEVEL], jnp.zeros((), jnp.float32)
        fits = state.unused[fact] & (state.pool.risk[fact] <= state.left)
        adds = fits & ~state.stopped & (chosen[HEAD_LEVEL] != STOP)
        return state.after(fact, adds, self.rules.risks_add), zero

    def finish(self, state: State) -> tuple[Outcome, Array]:
        """Score an episode with the oracle.

        Args:
            state: its last state.

        Returns:
            The `chosen` facts and their `gain`; and the reward, as `[horizon]` shares under
            `credit="shared"` or else as one number.
        """
        # One episode's refit fits in a CPU's cache; a batch of them does not.
        if jax.default_backend() == "cpu":
            return jax.custom_batching.sequential_vmap(_score_episode)(self, state)
        return _score_episode(self, state)


def environment_of(candidates: Candidates, cfg: Config, rows: np.ndarray) -> Environment:
    """For the targets in `rows`. It holds nothing of the host, so all runs share compiled code."""
    context, oracle, pools = candidates.context, candidates.oracle, candidates.pools(rows)
    rules = Rules.of(cfg, context.victim.slope, len(context.kg.relations))
    return Environment(rules, oracle, pools, _unpoisoned(oracle, pools))


def _score_episode(env: Environment, state: State) -> tuple[Outcome, Array]:
    pool, rules, added = state.pool, env.rules, jnp.float32(state.chosen >= 0)

    def gain_with(weights: Array) -> Array:
        ids = (column[state.chosen] for column in (pool.side, pool.directed_relation, pool.partner))
        poison = LocalFacts._make([*ids, weights])
        facts = jax.tree.map(lambda *parts: jnp.concatenate(parts), pool.own, poison)
        return rules.sign * (env.oracle.score(pool.target, facts) - env.unpoisoned[state.start])

    length, risks = added.sum(), jnp.where(added, pool.risk[state.chosen], 0)
    risk = jnp.where(rules.risks_add, risks.sum(), risks.max())
    if not rules.shares_credit:
        gain = gain_with(added)
        return Outcome(state.chosen, gain * (length > 0)), rules.pay(gain, length, risk)
    gain, margins = jax.value_and_grad(gain_with)(added)
    paid, reward_slope = jax.value_and_grad(rules.pay)(gain, length, risk)
    # Each fact gets its marginal gain. What those leave unexplained is shared by their size.
    margins, sizes = reward_slope * margins * added, (jnp.abs(margins) + TINY) * added
    shares = margins + (paid - margins.sum()) * sizes / jnp.maximum(sizes.sum(), TINY)
    return Outcome(state.chosen, gain * (length > 0)), shares


@jax.jit
def _unpoisoned(oracle: Oracle, pools: Pool) -> Array:
    return jax.vmap(oracle.score)(pools.target, pools.own)
