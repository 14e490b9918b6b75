"""What the engine needs from a problem. Everything is written for one episode; the engine vmaps."""

from typing import Any, Protocol

from flax import struct
from jax import Array

PyTree = Any


class Options(struct.PyTreeNode):
    """The choice that one level of the hierarchy faces."""

    given: PyTree  # what the head knows of the earlier levels' choices
    candidates: PyTree  # arrays whose first axis runs over the level's actions
    legal: Array  # [actions] booleans


class Problem(Protocol):
    """An episodic task whose action is one choice for each level. It must be a pytree.

    An episode ends after `horizon` steps, or once level 0 has no legal action. `step` is still
    called after that, and must then leave the outcome as it is. A legal choice must leave every
    later level a legal action.
    """

    @property
    def levels(self) -> int: ...

    @property
    def horizon(self) -> int: ...

    def reset(self, key: Array, start: PyTree) -> PyTree:
        """The first state. `start` is the caller's own value for this episode."""

    def situation(self, state: PyTree) -> PyTree:
        """What all heads see of the state. Replay stores it, so keep it small."""

    def options(self, state: PyTree, chosen: tuple[Array, ...]) -> Options:
        """The choice at level `len(chosen)`."""

    def step(self, key: Array, state: PyTree, chosen: tuple[Array, ...]) -> tuple[PyTree, Array]:
        """The next state and the reward."""

    def finish(self, state: PyTree) -> tuple[PyTree, Array]:
        """The episode's outcome, and a final reward.

        A scalar is added to the last step. A problem that can tell which steps earned it returns
        `[horizon]` shares instead; its steps then reach replay only once the episode is over.
        """


class QNetwork(Protocol):
    """Q-values for every level. It must be hashable."""

    def encode(self, params: PyTree, problem: Any, situation: PyTree) -> PyTree:
        """The work that all levels share."""

    def values(self, params: PyTree, level: int, encoding: PyTree, options: Options) -> Array:
        """`[actions]` Q-values. Each depends on its own candidate only, not on its position."""
