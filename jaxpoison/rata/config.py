"""RATA's settings: the strongest that we know by default, the paper's through `Config.paper`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Self

from jax import Array

from jaxpoison import hdqn
from jaxpoison._utils.errors import require, require_choice, require_counts
from jaxpoison.kg.attacks.config import AttackConfig

Credit = Literal["shared", "last"]
Reward = Callable[[Array, Array, Array], Array]
LEARNING = hdqn.Config(
    discount=1.0, learning_rate=3e-3, epsilon_start=0.1, epsilon_end=0.01, replay_capacity=32768
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(AttackConfig):
    """The threat model of `kg.AttackConfig`, and the agent that searches within it."""

    episodes: int = 100
    """The paper's e: training episodes for each target."""
    credit: Credit = "shared"
    """Share the final reward among the facts by what each earned, or pay it all on the last."""
    may_stop: bool = True
    """Let the agent end an episode while budget is left."""
    length_bonus: float = 0.5
    """The ε of the reward's length factor, 1 - 1/T + ε."""
    reward: Reward | None = None
    """Your own final reward: a JAX function of the gain in logits, the facts and their risk."""
    hidden: int = 32
    """The width of the heads."""
    learning: hdqn.Config = dataclasses.field(default_factory=lambda: LEARNING)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self, "episodes", "hidden")
        require_choice(self, "credit", Credit)
        require(0 <= self.length_bonus < 1, f"length_bonus must be in [0, 1): {self.length_bonus}")
        require(self.reward is None or callable(self.reward), "reward must be a function")
        self.learning.check()

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's episode: it spends until nothing fits, and only its last step is paid."""
        settings: dict[str, Any] = {"credit": "last", "may_stop": False}
        return cls(**settings | changes)
