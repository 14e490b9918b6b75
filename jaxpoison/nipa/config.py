"""NIPA's settings: the strongest that we know by default, the paper's through `Config.paper`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from jax import Array

from jaxpoison import hdqn
from jaxpoison._utils.errors import require, require_choice, require_counts
from jaxpoison.graph.attacks.config import AttackConfig
from jaxpoison.graph.models.base import trains_in_search


class Step(NamedTuple):
    """What a reward of your own is told of one step.

    Attributes:
        gain: the default reward: the change in the attacker's objective, in nodes.
        before, after: the surrogate's `[nodes, classes]` scores; injected nodes come last.
        source, partner: the new edge's ends, as node numbers.
        label: the source's label, as a position in `Graph.classes`.
    """

    gain: Array
    before: Array
    after: Array
    source: Array
    partner: Array
    label: Array


Surrogate = Literal["linear", "model", "gcn"]
RewardName = Literal["change", "sign"]
Reward = RewardName | Callable[[Step], Array]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(AttackConfig):
    """The threat model of `AttackConfig`, and the agent that searches within it."""

    episodes: int | None = None
    """Training episodes, rounded up to equal batches. None: 4 to 40 batches, by the edge budget."""
    batch: int | None = None
    """The most episodes played side by side. None: 8, on any device; fewer on a large graph."""
    surrogate: Surrogate = "linear"
    """What is refitted after every step.

    The fast linear model; `model` itself, briefly; or `model` in full, as the GCN is in Eq. 9.
    """
    reward: Reward = "change"
    """The change in the objective, only its sign as in Eq. 10, or a JAX function of a `Step`."""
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
        if not callable(self.reward):
            require_choice(self, "reward", RewardName)
        require(
            self.surrogate == "linear" or trains_in_search(self.model),
            f"surrogate={self.surrogate!r} trains model inside the search, so model must be a "
            "gcn.Config or a Classifier, not a callback",
        )
        require(
            self.search != "grouped" or self.can_group,
            "search='grouped' learns on a miniature of the graph, so it needs hints, a built-in "
            "reward, and neither structure2vec nor label_encoder",
        )
        self.learning.check()

    @property
    def can_group(self) -> bool:
        is_tied = self.structure2vec or self.label_encoder or callable(self.reward)
        return self.hints and not is_tied

    @property
    def picks_labels(self) -> bool:
        return self.choose_labels and self.labelled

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
