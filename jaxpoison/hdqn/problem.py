"""What the engine needs from a problem. Everything is written for one episode; the engine vmaps."""

from typing import Any, Protocol

from flax import struct
from jax import Array

PyTree = Any


class Options(struct.PyTreeNode):
    """The choice that one level of the hierarchy faces.

    Attributes:
        given: what the head knows of the earlier levels' choices.
        candidates: arrays whose first axis runs over the level's actions.
        legal: `[actions]` booleans: the action mask.
        unit: the size of a good reward in this state, or None for 1. The network gives Q-values in
            this unit, so that one policy suits problems whose rewards differ in size.
    """

    given: PyTree
    candidates: PyTree
    legal: Array
    unit: Array | None = None


class Problem(Protocol):
    """An episodic task whose action is one choice for each level. It must be a pytree.

    An episode ends after `horizon` steps, or once level 0 has no legal action. `step` is still
    called after that, and must then leave the outcome as it is. A legal choice must leave every
    later level a legal action.
    """

    @property
    def levels(self) -> int:
        """How many choices make one action."""

    @property
    def horizon(self) -> int:
        """The most steps in an episode."""

    def reset(self, key: Array, start: PyTree) -> PyTree:
        """Start an episode.

        Args:
            key: a random key.
            start: the caller's own value for this episode.

        Returns:
            The first state.
        """

    def situation(self, state: PyTree) -> PyTree:
        """Observe a state. Replay stores the observation, so keep it small.

        Args:
            state: the current state.

        Returns:
            What all heads see of it.
        """

    def options(self, state: PyTree, chosen: tuple[Array, ...]) -> Options:
        """List the actions at level `len(chosen)`.

        Args:
            state: the current state.
            chosen: this step's choices at the earlier levels.

        Returns:
            The level's candidates, and which of them are legal.
        """

    def step(self, key: Array, state: PyTree, chosen: tuple[Array, ...]) -> tuple[PyTree, Array]:
        """Take one action.

        Args:
            key: a random key.
            state: the current state.
            chosen: one choice for each level.

        Returns:
            The next state and the reward.
        """

    def finish(self, state: PyTree) -> tuple[PyTree, Array]:
        """End an episode.

        Args:
            state: its last state.

        Returns:
            The outcome, and a final reward. A scalar is added to the last step. A problem that can
            tell which steps earned it returns `[horizon]` shares instead; its steps then reach
            replay only once the episode is over.
        """


class QNetwork(Protocol):
    """Q-values for every level. It must be hashable.

    As the `network` of NIPA or RATA it also needs `init(key, problem)`, which returns its weights
    as a dict of arrays, dicts and lists.
    """

    def encode(self, params: PyTree, problem: Any, situation: PyTree) -> PyTree:
        """Do the work that all levels share.

        Args:
            params: the network's weights.
            problem: the environment.
            situation: from `Problem.situation`.

        Returns:
            The encoding that `values` takes.
        """

    def values(self, params: PyTree, level: int, encoding: PyTree, options: Options) -> Array:
        """Score one level's candidates.

        Args:
            params: the network's weights.
            level: the level, from 0.
            encoding: from `encode`.
            options: from `Problem.options`, or a subset of their candidates.

        Returns:
            `[actions]` Q-values. Each depends on its own candidate only, not on its position.
        """
