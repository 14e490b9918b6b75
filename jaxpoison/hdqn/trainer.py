"""The host's loop: batches of episodes in chunks, with progress and timing between them."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison.errors import require
from jaxpoison.hdqn import episodes as batched
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.learner import Learner
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork

CHUNK_SECONDS = 0.5


@dataclasses.dataclass(frozen=True)
class Batch:
    """What one batch of episodes came to. Arrays have one entry an episode."""

    outcomes: PyTree
    returns: np.ndarray
    steps: np.ndarray
    loss: float


class Trainer:
    """Holds the agent between batches, so that the caller can choose each batch's starts."""

    def __init__(self, problem: Problem, network: QNetwork, params: PyTree, cfg: Config) -> None:
        cfg.check()
        self.problem, self.network, self.cfg = problem, network, cfg
        self._first_params = params
        self._learner: Learner | None = None
        self._chunk = 1

    @property
    def params(self) -> PyTree:
        return jax.device_get(self._learner.params if self._learner else self._first_params)

    def play(
        self,
        key: Array,
        starts: PyTree,
        epsilons: np.ndarray,
        on_steps: Callable[[int], Any] = lambda steps: None,
    ) -> Batch:
        """Play and learn from one episode for each of `starts` and `epsilons`."""
        problem, network, cfg, count = self.problem, self.network, self.cfg, len(epsilons)
        begin_key, play_key = jax.random.split(key)
        keys = jax.random.split(begin_key, count)
        episodes, held = batched.begin(keys, starts, problem, network, self._first_params, cfg)
        at_once = count if held is None else count * problem.horizon
        require(at_once <= cfg.replay_capacity, f"replay_capacity must be at least {at_once}")
        learner = self._learner or batched.new_learner(self._first_params, episodes, cfg)
        done, total_loss = 0, 0.0
        while done < problem.horizon:
            span, started = (done, min(done + self._chunk, problem.horizon)), time.perf_counter()
            learner, episodes, held, loss = batched.advance(
                play_key, learner, episodes, held, span, epsilons, problem, network, cfg
            )
            total_loss += float(loss)
            steps, done = span[1] - done, span[1]
            self._chunk = max(int(steps * CHUNK_SECONDS / (time.perf_counter() - started)), 1)
            on_steps(steps * count)
        self._learner, outcomes, returns = batched.finish(learner, episodes, held, problem)
        if not np.isfinite(total_loss):
            raise FloatingPointError("Q-learning diverged: a reward or a Q-value is not finite")
        outcomes, returns, lengths = jax.device_get((outcomes, returns, episodes.steps))
        return Batch(outcomes, returns, lengths, total_loss / problem.horizon)
