"""The host's loop: batches of episodes in chunks, with progress and checkpoints between them."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint
from jaxpoison._utils.drivers import require_concrete
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.sharding import replicate, to_host
from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.episodes import Batch, State, finish, init, placed, step
from jaxpoison.hdqn.learner import Learner
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork

CHUNK_SECONDS = 0.5  # short enough for a progress bar and Ctrl-C; results do not depend on it


@functools.partial(jax.jit, static_argnames="network", donate_argnames="state")
def advance(
    key: Array,
    state: State,
    end: int,
    problem: Problem,
    network: QNetwork,
    epsilons: Array,
    cfg: Config,
) -> State:
    """Step until time `end`. Each step's key comes from its number, so chunks change nothing."""

    def body(number: Array, state: State) -> State:
        return step(jax.random.fold_in(key, number), state, problem, network, epsilons, cfg)[0]

    return placed(jax.lax.fori_loop(state.time, end, body, state))


finish_in_place = jax.jit(finish, donate_argnames="state")


class Trainer:
    """A loop over `init`, `step` and `finish` that holds the agent between batches.

    Args:
        problem: the environment.
        network: the Q-network.
        params: its first weights.
        cfg: how the agent learns.
        checkpoint: where progress is saved. With that of an earlier trainer, repeat its calls of
            `play`: finished batches return at once, and the next resumes from its last saved step.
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
        self._problem, self._network, self._cfg = replicate(problem), network, cfg
        self._first_params = params
        self._learner: Learner | None = None
        self._chunk = 1
        self._checkpoint = checkpoint or Checkpoint()
        self._saved = self._checkpoint.load()
        self._played: list[Batch] = []

    @property
    def params(self) -> PyTree:
        """The network's current weights, as NumPy arrays."""
        return to_host(self._learner.params if self._learner else self._first_params)

    def play(
        self,
        key: Array,
        starts: PyTree,
        epsilons: np.ndarray,
        on_steps: Callable[[int], Any] = lambda steps: None,
        last: bool = False,
        problem: Problem | None = None,
        steps: int | None = None,
    ) -> Batch:
        """Play and learn from one batch of episodes.

        Args:
            key: a random key.
            starts: what `Problem.reset` takes, stacked over the episodes.
            epsilons: each episode's exploration rate.
            on_steps: called with the number of steps taken since its last call.
            last: save this batch in any case, so that a finished search is never played again.
            problem: an environment for this batch only. What replay keeps of it must have the
                shapes that it has for the trainer's own.
            steps: how many to take, if the episodes start partway. None is the horizon.

        Returns:
            The episodes' results, as NumPy arrays.

        Raises:
            FloatingPointError: if a reward or a Q-value is not finite.

        Note:
            It runs on the host and cannot be traced. Use `init`, `step` and `finish` for that.
        """
        require_concrete("Trainer.play", key, starts, epsilons)
        problem, count = self._problem if problem is None else problem, len(epsilons)
        network, cfg, (begin_key, play_key) = self._network, self._cfg, jax.random.split(key)
        keys, steps = jax.random.split(begin_key, count), steps or problem.horizon
        begin = functools.partial(init, keys, problem, network, self._first_params, starts, cfg)
        if self._saved and len(self._played) < len(self._saved["batches"]):
            on_steps(steps * count)
            like = self._played[0] if self._played else jax.eval_shape(finish, begin(), problem)[1]
            leaves = self._saved["batches"][len(self._played)]
            self._played.append(jax.tree.unflatten(jax.tree.structure(like), leaves))
            return self._played[-1]
        state = begin(self._learner)
        if self._saved:
            state, self._saved = placed(self._checkpoint.restore(state, self._saved["state"])), None
            on_steps(int(state.time) * count)
        while (done := int(state.time)) < steps:
            end, started = min(done + self._chunk, steps), time.perf_counter()
            state = advance(play_key, state, end, problem, network, epsilons, cfg)
            speed = (int(state.time) - done) / (time.perf_counter() - started)
            self._chunk = broadcast_from_leader(max(int(speed * CHUNK_SECONDS), 1))
            if self._checkpoint.due or (last and end == steps):
                batches = [jax.tree.leaves(batch) for batch in self._played]
                self._checkpoint.save({"batches": batches, "state": jax.tree.leaves(state)})
            on_steps((end - done) * count)
        state, batch = finish_in_place(state, problem)
        self._learner = state.learner
        batch = dataclasses.replace(to_host(batch), loss=float(batch.loss))
        if not np.isfinite(batch.loss):
            raise FloatingPointError("Q-learning diverged: a reward or a Q-value is not finite")
        if self._checkpoint.path:
            self._played.append(batch)
        return batch
