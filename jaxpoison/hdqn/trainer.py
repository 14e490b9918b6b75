"""The host's loop: batches of episodes in chunks, with progress and checkpoints between them."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint
from jaxpoison._utils.errors import require
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.sharding import replicate, shard, to_host
from jaxpoison.hdqn import episodes as batched
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.learner import Learner
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork
from jaxpoison.hdqn.replay import Replay

CHUNK_SECONDS = 0.5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Batch:
    """What one batch of episodes came to. Arrays have one entry an episode."""

    outcomes: PyTree
    returns: np.ndarray
    steps: np.ndarray
    loss: float


class _Progress(NamedTuple):
    """All that a batch under way needs in order to go on."""

    learner: Learner
    episodes: batched.Episode
    held: Replay | None
    done: int
    losses: float


class Trainer:
    """Holds the agent between batches, so that the caller can choose each batch's starts.

    With a `checkpoint` of an earlier trainer, repeat that one's calls of `play`: the batches that
    it finished come back at once, and the next goes on from its last saved step.
    """

    def __init__(
        self,
        problem: Problem,
        network: QNetwork,
        params: PyTree,
        cfg: Config,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        cfg.check()
        self.problem, self.network, self.cfg = replicate(problem), network, cfg
        self._first_params = params
        self._learner: Learner | None = None
        self._chunk = 1
        self._checkpoint = checkpoint or Checkpoint()
        self._saved = self._checkpoint.load()
        self._played: list[Batch] = []

    @property
    def params(self) -> PyTree:
        return to_host(self._learner.params if self._learner else self._first_params)

    def play(
        self,
        key: Array,
        starts: PyTree,
        epsilons: np.ndarray,
        on_steps: Callable[[int], Any] = lambda steps: None,
        last: bool = False,
    ) -> Batch:
        """Play and learn from one episode for each of `starts` and `epsilons`.

        The `last` batch is always saved, so that a finished search is never played again.
        """
        problem, count = self.problem, len(epsilons)
        begin_key, play_key = jax.random.split(key)
        keys = jax.random.split(begin_key, count)
        if self._saved and len(self._played) < len(self._saved["batches"]):
            on_steps(problem.horizon * count)
            return self._recall(keys, starts)
        now = self._begin(keys, starts)
        if self._saved:
            learner, episodes, held, done, losses = self._checkpoint.restore(
                now, self._saved["progress"]
            )
            now = _Progress(replicate(learner), shard(episodes), replicate(held), int(done), losses)
            self._saved = None
            on_steps(now.done * count)
        while now.done < problem.horizon:
            before, now = now.done, self._advance(play_key, now, epsilons)
            if self._checkpoint.due or (last and now.done == problem.horizon):
                batches = [jax.tree.leaves(batch) for batch in self._played]
                self._checkpoint.save({"batches": batches, "progress": jax.tree.leaves(now)})
            on_steps((now.done - before) * count)
        self._learner, outcomes, returns = batched.finish(*now[:3], problem)
        if not np.isfinite(now.losses):
            raise FloatingPointError("Q-learning diverged: a reward or a Q-value is not finite")
        loss, steps = float(now.losses) / problem.horizon, np.array(to_host(now.episodes.steps))
        batch = Batch(to_host(outcomes), np.array(returns), steps, loss)
        if self._checkpoint.path:
            self._played.append(batch)
        return batch

    def _begin(self, keys: Array, starts: PyTree) -> _Progress:
        problem, cfg, first = self.problem, self.cfg, self._first_params
        episodes, held = batched.begin(keys, starts, problem, self.network, first, cfg)
        at_once = len(keys) if held is None else len(keys) * problem.horizon
        require(at_once <= cfg.replay_capacity, f"replay_capacity must be at least {at_once}")
        learner = self._learner or batched.new_learner(first, episodes, cfg)
        return _Progress(learner, episodes, held, 0, 0.0)

    def _advance(self, key: Array, now: _Progress, epsilons: np.ndarray) -> _Progress:
        end, started = min(now.done + self._chunk, self.problem.horizon), time.perf_counter()
        *state, loss = batched.advance(
            key, *now[:3], (now.done, end), epsilons, self.problem, self.network, self.cfg
        )
        after = _Progress._make([*state, end, now.losses + float(loss)])
        steps_per_second = (end - now.done) / (time.perf_counter() - started)
        self._chunk = broadcast_from_leader(max(int(steps_per_second * CHUNK_SECONDS), 1))
        return after

    def _recall(self, keys: Array, starts: PyTree) -> Batch:
        if self._played:
            like = self._played[0]
        else:
            now = self._begin(keys, starts)
            _, outcomes, returns = jax.eval_shape(batched.finish, *now[:3], self.problem)
            like = Batch(outcomes, returns, returns, 0.0)
        leaves = self._saved["batches"][len(self._played)]
        self._played.append(jax.tree.unflatten(jax.tree.structure(like), leaves))
        return self._played[-1]
