"""An agent on the Q-learning engine: pick a shortlisted source, and then its choice."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.tree_util import Partial

from jaxpoison import hdqn
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.logging import progress_bar
from jaxpoison.flips.context import FlipContext
from jaxpoison.flips.problem import Candidates, FlipProblem, State
from jaxpoison.flips.result import FlipResult
from jaxpoison.flips.search import fresh_starts, require_room, search
from jaxpoison.hdqn.network import Policy, squash

# Set by hand. Learning needs a number of updates, of which each step makes one; and it takes only
# the first flips of a long episode, since the later ones teach nothing new.
USUAL_UPDATES, MOST_ROUNDS, MOST_STEPS = 600, 50, 100
HIDDEN = 32
SMALLEST_UNIT = 1e-4  # in nodes


def _inputs(found: Candidates) -> tuple[Array, Array]:
    """`[sources, choices, features]`, with gains as multiples of the second result, a good gain."""
    whole = found.gains.sum(axis=2, keepdims=True)
    best = whole.max(axis=(1, 2)).clip(0)
    unit = best @ best / (best.sum() + SMALLEST_UNIT) + SMALLEST_UNIT
    parts = squash(whole / unit), squash(found.gains / unit), found.traits
    return jnp.concatenate(parts, axis=2), unit


def _progress(problem: FlipProblem, state: State) -> Array:
    return jnp.stack([1 - state.flips.count / problem.slots])


class Shortlisted(NamedTuple):
    state: State
    found: Candidates


class Environment(struct.PyTreeNode):
    """Flips as an `hdqn.Problem`, with a refit after each. The reward is the objective's change."""

    problem: FlipProblem
    levels = 2

    @property
    def horizon(self) -> int:
        return min(self.problem.slots, MOST_STEPS)

    def reset(self, key: Array, start: Any) -> Shortlisted:
        state = self.problem.refit(*start)
        return Shortlisted(state, self.problem.candidates(state))

    def situation(self, now: Shortlisted) -> Array:
        return _progress(self.problem, now.state)

    def options(self, now: Shortlisted, chosen: tuple[Array, ...]) -> hdqn.Options:
        (table, unit), legal = _inputs(now.found), now.found.legal
        if chosen:
            return hdqn.Options(None, table[chosen[0]], legal[chosen[0]], unit)
        # A source is described by its choice of the largest estimated gain.
        best = jnp.where(legal, table[..., 0], -jnp.inf).argmax(axis=1)
        return hdqn.Options(None, table[jnp.arange(len(table)), best], legal.any(axis=1), unit)

    def step(
        self, key: Array, now: Shortlisted, chosen: tuple[Array, ...]
    ) -> tuple[Shortlisted, Array]:
        problem, values = self.problem, jnp.zeros(now.found.legal.shape).at[chosen].set(1)
        state = problem.advance(now.state, now.found, values)
        reward = problem.errors(state) - problem.errors(now.state)
        return Shortlisted(state, problem.candidates(state)), reward

    def finish(self, now: Shortlisted) -> tuple[Array, Array]:
        return self.problem.errors(now.state), jnp.zeros((), jnp.float32)


@dataclasses.dataclass(frozen=True)
class Network:
    """An `hdqn.QNetwork` of one head for each level."""

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def init(self, key: Array, width: int) -> Policy:
        inputs = jnp.zeros(1), jnp.zeros((1, width))
        return {"heads": [hdqn.Head(HIDDEN).init(it, *inputs) for it in jax.random.split(key)]}

    def encode(self, params: Policy, problem: Any, situation: Array) -> Array:
        return situation

    def values(self, params: Policy, level: int, encoding: Array, options: hdqn.Options) -> Any:
        return hdqn.Head(HIDDEN).apply(params["heads"][level], encoding, options.candidates)


def q_values(policy: Policy, problem: FlipProblem, state: State, found: Candidates) -> Array:
    """A `search.Valuer`. The last level's Q-values are those of whole flips."""
    table = jax.lax.collapse(_inputs(found)[0], 0, 2)
    options = hdqn.Options(None, table, found.legal.ravel())
    return (
        Network().values(policy, 1, _progress(problem, state), options).reshape(found.legal.shape)
    )


def train(context: FlipContext, progress: bool, checkpoint: Folder) -> FlipResult:
    """Learn by Q-learning which flips pay, and then search with that policy as `greedy` does."""
    require_room(context)
    cfg, env = context.cfg, Environment(context.problem.replace(per_refit=1))
    starts, network = fresh_starts(context), Network()
    batch, rounds = len(starts[0].count), min(math.ceil(USUAL_UPDATES / env.horizon), MOST_ROUNDS)
    rounds = rounds if cfg.episodes is None else math.ceil(cfg.episodes / batch)
    init_key, *keys = jax.random.split(context.search_key, 1 + rounds)
    first = jax.tree.map(lambda leaf: leaf[0], starts)
    width = jax.eval_shape(lambda: _inputs(env.reset(init_key, first).found)[0]).shape[2]
    saved = Checkpoint(checkpoint, f"{context.threat}-agent", context)
    trainer = hdqn.Trainer(env, network, network.init(init_key, width), cfg.learning, saved)
    with progress_bar(context.threat, steps := rounds * batch * env.horizon, progress) as bar:
        with saved:
            for key, epsilons in zip(keys, cfg.learning.epsilons(rounds, batch), strict=True):
                trainer.play(key, starts, np.asarray(epsilons), bar.update, key is keys[-1])
        found = search(context, Partial(q_values, trainer.params), bar, checkpoint)
    steps, seconds = steps + found.steps, saved.run_seconds + found.search_seconds
    return dataclasses.replace(found, policy=trainer.params, steps=steps, search_seconds=seconds)
