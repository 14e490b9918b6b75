"""Settings of the Q-learning engine."""

import numpy as np
from flax import struct

from jaxpoison._utils.errors import require, require_counts


class Config(struct.PyTreeNode):
    """How the agent explores and learns. Sizes are static; rates are traced and never recompile."""

    discount: float = 0.8
    learning_rate: float = 5e-3
    epsilon_start: float = 0.1
    """The chance of a random choice at each level, in the first batch of episodes."""
    epsilon_end: float = 0.0
    """The same in the last batch."""
    target_period: int = 25
    """Updates between copies to the target network."""
    minibatch: int = struct.field(pytree_node=False, default=256)
    """Transitions in one update. One update follows every step of a batch of episodes."""
    replay_capacity: int = struct.field(pytree_node=False, default=8192)
    shortlist: int | None = struct.field(pytree_node=False, default=8)
    """Actions for each level that replay keeps for the max in Eq. 19. None: all of them."""

    def epsilons(self, rounds: int, batch: int) -> np.ndarray:
        """`[rounds, batch]` exploration rates."""
        falling = np.linspace(self.epsilon_end, self.epsilon_start, rounds, dtype=np.float32)[::-1]
        return np.repeat(falling[:, None], batch, axis=1)

    def frozen(self) -> "Config":
        """For playing a trained policy: no learning, and a last batch without exploration."""
        return self.replace(learning_rate=0.0, epsilon_end=0.0)

    def check(self) -> None:
        """Not in `__post_init__`, which would also run on tracers."""
        for name in ("discount", "epsilon_start", "epsilon_end", "learning_rate"):
            value = getattr(self, name)
            require(0 <= value <= 1, f"{name} must be between 0 and 1, not {value}")
        require_counts(self, "target_period", "minibatch", "replay_capacity")
        if self.shortlist is not None:
            require_counts(self, "shortlist")
