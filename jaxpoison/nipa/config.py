"""NIPA's settings: the strongest that we know by default, the paper's through `Config.paper`."""

import dataclasses
from typing import Any, Literal, Self

from jaxpoison import hdqn
from jaxpoison.errors import require_choice, require_counts
from jaxpoison.graph.config import AttackConfig

Surrogate = Literal["linear", "gcn"]
Reward = Literal["change", "sign"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(AttackConfig):
    """The threat model of `AttackConfig`, and the agent that searches within it."""

    episodes: int | None = None
    """Training episodes, rounded up to equal batches. None: 4 to 40 batches, by the edge budget."""
    batch: int | None = None
    """The most episodes played side by side. None: 8 on a CPU, 128 on an accelerator."""
    surrogate: Surrogate = "linear"
    """What is refitted after every step: the fast linear model, or a whole GCN as in Eq. 9."""
    reward: Reward = "change"
    """The change in the objective, or only its sign as in Eq. 10."""
    choose_labels: bool = True
    """False is NIPA-w/o: injected nodes keep random labels."""
    one_label_starts: bool = True
    """Start episodes with one label on all injected nodes, each class in turn."""
    hints: bool = True
    """Show the heads degrees, margins and gradients from the linear surrogate."""
    structure2vec: bool = False
    """Show the heads learned node and graph embeddings: Eq. 11."""
    label_encoder: bool = False
    """Show the heads an encoding of all injected labels: Eq. 12."""
    hidden: int = 32
    """The width of the heads and encoders."""
    learning: hdqn.Config = dataclasses.field(default_factory=hdqn.Config)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = (name for name in ("episodes", "batch") if getattr(self, name) is not None)
        require_counts(self, "hidden", *given)
        require_choice(self, "surrogate", Surrogate)
        require_choice(self, "reward", Reward)
        self.learning.check()

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """NIPA as the paper writes it. Every step trains a GCN, so it is far slower."""
        settings: dict[str, Any] = {
            "features": "literal",
            "degree_cap": None,
            "objective": "train_error",
            "surrogate": "gcn",
            "reward": "sign",
            "one_label_starts": False,
            "hints": False,
            "structure2vec": True,
            "label_encoder": True,
            "finalists": 1,
            "hidden": 64,
            "episodes": 10,
            "batch": 1,
            "learning": hdqn.Config(
                discount=0.9,
                learning_rate=1e-3,
                epsilon_start=1.0,
                epsilon_end=0.05,
                minibatch=16,
                shortlist=None,
            ),
        }
        return cls(**settings | changes)
