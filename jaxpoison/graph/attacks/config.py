"""The settings that every node injection attack shares."""

import dataclasses
import math
from typing import Literal

from jaxpoison._utils.errors import require, require_choice, require_counts, require_positive
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.victim import VictimSpec, require_victim

FeatureRecipe = Literal["copies", "literal", "optimised"]
ObjectiveName = Literal["self_training", "train_error"]
Search = Literal["auto", "exact", "grouped"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackConfig:
    """The threat model, and the attacker's stand-ins for the victim."""

    ratio: float = 0.01
    """Injected nodes as a share of the real ones."""
    mean_degree: float | None = None
    """Added edges per injected node. None: the graph's mean degree."""
    degree_cap: float | None = 2.0
    """The most edges on one injected node, as a multiple of their mean. None: no cap."""
    features: FeatureRecipe = "copies"
    """Injected features: copies of random real rows, the paper's mean plus N(0, 1), or copies that
    NIPA and greedy then optimise."""
    stealth: bool = False
    """Keep degrees, labels, features and likeness to neighbours as real nodes have them."""
    labelled: bool = True
    """False is an attacker that cannot set labels: its nodes stay out of the training set."""
    evade: Pruning | None = None
    """A `defences.Pruning` to have in the loop: the attacker places only edges that it keeps."""
    objective: ObjectiveName = "self_training"
    """Expected error on unlabelled nodes by the clean model's beliefs, or Eq. 8."""
    surrogate_penalty: float = 9e-4
    """The fast surrogate's L2 penalty on its mean loss, for rows of unit mean square length."""
    temperature: float = 0.35
    """Softens the fast surrogate's scores into probabilities."""
    finalists: int = 20
    """The best episodes by the surrogate, among which fresh copies of `model` pick the poison."""
    search: Search = "auto"
    """Refit after every edge, or after a few edges in each group of nodes. "auto": by the size."""
    model: VictimSpec = dataclasses.field(default_factory=gcn.Config)
    """The victim that the attacker simulates: a `gcn.Config`, a `Classifier` or a callback."""

    def __post_init__(self) -> None:
        require(0 < self.ratio <= 1, f"ratio must be above 0 and at most 1, not {self.ratio}")
        require(
            self.degree_cap is None or 1 <= self.degree_cap < math.inf,
            f"degree_cap must be at least 1, or None, not {self.degree_cap}",
        )
        if self.mean_degree is not None:
            require_positive(self, "mean_degree")
        require_positive(self, "surrogate_penalty", "temperature")
        require_counts(self, "finalists")
        require_victim("model", self.model)
        require(
            self.evade is None or isinstance(self.evade, Pruning),
            "evade takes a defences.Pruning; for another defence, set model=Defended(...)",
        )
        require(
            self.features == "copies" or not self.stealth,
            f"stealth draws features that fit in, so they cannot be {self.features}",
        )
        require(
            self.features != "optimised" or not self.evade,
            "optimising the features would change which edges evade admits",
        )
        require_choice(self, "features", FeatureRecipe)
        require_choice(self, "objective", ObjectiveName)
        require_choice(self, "search", Search)

    @property
    def can_group(self) -> bool:
        return True
