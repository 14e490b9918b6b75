"""RATA's settings: the strongest that we know by default, the paper's through `Config.paper`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Self

from jax import Array

from jaxpoison import hdqn
from jaxpoison._utils.errors import require, require_choice, require_counts
from jaxpoison.hdqn.network import require_network
from jaxpoison.kg.attacks.config import AttackConfig

Credit = Literal["shared", "last"]
Reward = Callable[[Array, Array, Array], Array]
LEARNING = hdqn.Config(
    discount=1.0, learning_rate=3e-3, epsilon_start=0.1, epsilon_end=0.01, replay_capacity=32768
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(AttackConfig):
    """RATA's settings: all the fields of `kg.AttackConfig`, and those of the agent.

    The defaults were chosen with validation facts as targets. Symbols are those of the RATA paper
    (Banerjee et al., 2021).

    Attributes:
        episodes: training episodes for each target; the paper's e.
        credit: `"shared"` splits the final reward among the facts by their marginal gains, and
            `"last"` pays it all on the last step.
        may_stop: let the agent end an episode while budget is left.
        length_bonus: the ε of the reward's length factor, 1 - 1/T + ε.
        reward: your own final reward: a JAX function of the gain in logits, the number of facts
            and their risk.
        hidden: the width of the heads.
        network: a Flax module to use for each head, which maps a `[width]` context and
            `[actions, features]` candidates to `[actions]` Q-values; or a whole `hdqn.QNetwork`
            with an `init(key, env)`. None is `Network(hidden)`.
        learning: how the agent explores and learns.
    """

    episodes: int = 100
    credit: Credit = "shared"
    may_stop: bool = True
    length_bonus: float = 0.5
    reward: Reward | None = None
    hidden: int = 32
    network: Any = None
    learning: hdqn.Config = dataclasses.field(default_factory=lambda: LEARNING)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self, "episodes", "hidden")
        require_choice(self, "credit", Credit)
        require(0 <= self.length_bonus < 1, f"length_bonus must be in [0, 1): {self.length_bonus}")
        require(self.reward is None or callable(self.reward), "reward must be a function")
        require_network(self.network)
        self.learning.check()

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's episode: it spends until nothing fits, and only its last step is paid.

        Args:
            **changes: fields to set differently.

        Returns:
            The config.
        """
        settings: dict[str, Any] = {"credit": "last", "may_stop": False}
        return cls(**settings | changes)


def require_config(cfg: Config) -> None:
    require(isinstance(cfg, Config), f"cfg must be a rata.Config, not {type(cfg).__name__}")
