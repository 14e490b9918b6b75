"""Settings of the Q-learning engine."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np

from jaxpoison._utils.errors import require, require_counts
from jaxpoison._utils.rates import Rate, is_optax

SIZES = ("minibatch", "replay_capacity", "shortlist")


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True)
class Config:
    """How the agent explores and learns.

    It is a pytree. Sizes and Optax objects are static; other numbers are traced, so changing them
    compiles nothing. The defaults are NIPA's, chosen by its attacker's own objective.

    Attributes:
        discount: the discount factor of future rewards.
        learning_rate: Adam's rate, an Optax schedule of it over the updates, or an Optax optimiser.
        epsilon_start: the chance of a random choice at each level, in the first batch of episodes.
        epsilon_end: the same in the last batch.
        target_period: updates between copies to the target network.
        minibatch: transitions in one update. One update follows every step of a batch of episodes.
        replay_capacity: transitions that the replay buffer holds.
        shortlist: actions for each level that replay keeps for the maximum in the Q-learning
            target (Eq. 19 of the NIPA paper). None keeps all of them.
    """

    discount: float = 0.8
    learning_rate: Rate = 5e-3
    epsilon_start: float = 0.1
    epsilon_end: float = 0.0
    target_period: int = 25
    minibatch: int = 256
    replay_capacity: int = 8192
    shortlist: int | None = 8

    def tree_flatten(self) -> tuple[tuple[dict[str, Any]], tuple]:
        """Split the settings for JAX.

        Returns:
            The traced settings, and the static ones.
        """
        static = {k: v for k, v in vars(self).items() if k in SIZES or is_optax(v)}
        return ({k: v for k, v in vars(self).items() if k not in static},), tuple(static.items())

    @classmethod
    def tree_unflatten(cls, static: tuple, traced: tuple[dict[str, Any]]) -> Self:
        """Undo `tree_flatten`.

        Args:
            static: the static settings.
            traced: the traced ones.

        Returns:
            The config.
        """
        return cls(**dict(static), **traced[0])

    def replace(self, **changes: Any) -> Self:
        """Copy the config.

        Args:
            **changes: new values, by field.

        Returns:
            The changed copy.
        """
        return dataclasses.replace(self, **changes)

    def epsilons(self, rounds: int, batch: int) -> np.ndarray:
        """Exploration rates that fall linearly from batch to batch.

        Args:
            rounds: the number of batches.
            batch: episodes in each.

        Returns:
            `[rounds, batch]` rates.
        """
        falling = np.linspace(self.epsilon_end, self.epsilon_start, rounds, dtype=np.float32)[::-1]
        return np.repeat(falling[:, None], batch, axis=1)

    def frozen(self) -> "Config":
        """Settings for playing a trained policy.

        Returns:
            A copy with no learning, and no exploration in the last batch.
        """
        return self.replace(learning_rate=0.0, epsilon_end=0.0)

    def check(self) -> None:
        """Raise `InputError` for a bad setting. The constructor cannot, as it also gets tracers."""
        for name in ("discount", "epsilon_start", "epsilon_end", "learning_rate"):
            value = getattr(self, name)
            is_valid = name == "learning_rate" if is_optax(value) else 0 <= value <= 1
            require(is_valid, f"{name} must be between 0 and 1, not {value}")
        require_counts(self, "target_period", "minibatch", "replay_capacity")
        if self.shortlist is not None:
            require_counts(self, "shortlist")
