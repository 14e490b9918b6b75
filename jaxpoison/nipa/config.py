"""NIPA's settings: the strongest that we know by default, the paper's through `Config.paper`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from jax import Array

from jaxpoison import hdqn
from jaxpoison._utils.errors import require, require_choice, require_counts
from jaxpoison.graph.attacks.config import AttackConfig
from jaxpoison.graph.models.base import trains_in_search
from jaxpoison.hdqn.network import require_network


class Step(NamedTuple):
    """What a reward of your own is told of one step.

    Attributes:
        gain: the default reward: the change in the attacker's objective, in nodes.
        before: the surrogate's `[nodes, classes]` scores before the step; injected nodes come last.
        after: the same after it.
        source: the new edge's injected end, as a node number.
        partner: its other end.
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
    """NIPA's settings: all the fields of `AttackConfig`, and those of the agent.

    The defaults were chosen by the attacker's own objective, on splits that no reported result
    uses. Equation numbers are the NIPA paper's (Sun et al., 2020).

    Attributes:
        episodes: training episodes, rounded up to equal batches. None plays until more of them no
            longer pay.
        batch: the most episodes played side by side. None is 8, or fewer on a large graph.
        pretrained: start from the policy that ships with the package, where it fits: with hints,
            the default network and width, the "change" reward and neither encoder.
        refine: let later episodes start from the best poisons so far, with half of their edges.
        surrogate: what is refitted after every step: the fast `"linear"` model; `"model"`, a short
            training of `model`; or `"gcn"`, a full training of it, as in Eq. 9.
        reward: the `"change"` in the objective, only its `"sign"` as in Eq. 10, or a JAX function
            of a `Step`.
        choose_labels: whether the agent labels the injected nodes. False is NIPA-w/o.
        one_label_starts: start episodes with one label on all injected nodes, each class in turn.
        hints: give the heads input features from the linear surrogate: degrees, margins, gradients.
        structure2vec: give the heads learned node and graph embeddings (Eq. 11).
        label_encoder: give the heads an encoding of all injected labels (Eq. 12).
        hidden: the width of the heads and encoders.
        network: a Flax module to use for each head, which maps a `[width]` context and
            `[actions, features]` candidates to `[actions]` Q-values; or a whole `hdqn.QNetwork`
            with an `init(key, env)`. None is `Network(hidden)`. On a large graph it is trained on a
            coarsened copy, so its shapes must not depend on the graph's.
        learning: how the agent explores and learns.
    """

    episodes: int | None = None
    batch: int | None = None
    pretrained: bool = True
    refine: bool = True
    surrogate: Surrogate = "linear"
    reward: Reward = "change"
    choose_labels: bool = True
    one_label_starts: bool = True
    hints: bool = True
    structure2vec: bool = False
    label_encoder: bool = False
    hidden: int = 32
    network: Any = None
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
            "search='grouped' learns on a coarsened graph, so it needs hints, a built-in "
            "reward, and neither structure2vec nor label_encoder",
        )
        require_network(self.network)
        self.learning.check()

    @property
    def can_group(self) -> bool:
        """Whether a policy learned on a coarsened graph can be played on the whole one."""
        is_tied = self.structure2vec or self.label_encoder or callable(self.reward)
        return self.hints and not is_tied

    @property
    def uses_shipped_policy(self) -> bool:
        """Whether a run that is given no policy starts from the shipped one."""
        is_usual = self.network is None and self.hidden == Config.hidden and self.reward == "change"
        return self.pretrained and self.can_group and is_usual

    @property
    def picks_labels(self) -> bool:
        """Whether an action includes a label."""
        return self.choose_labels and self.labelled

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """NIPA as the paper writes it. Every step trains a GCN, so it is far slower.

        Args:
            **changes: fields to set differently.

        Returns:
            The config.
        """
        settings: dict[str, Any] = {
            "features": "literal",
            "degree_cap": None,
            "objective": "train_error",
            "surrogate": "gcn",
            "reward": "sign",
            "pretrained": False,
            "refine": False,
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


def require_config(cfg: Config) -> None:
    require(isinstance(cfg, Config), f"cfg must be a nipa.Config, not {type(cfg).__name__}")
