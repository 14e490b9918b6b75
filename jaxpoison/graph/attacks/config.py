"""The settings that every node injection attack shares."""

import dataclasses
import math
from typing import Literal

from jaxpoison._utils.errors import require, require_choice, require_counts, require_positive
from jaxpoison.base import ThreatModel
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.victim import VictimSpec, require_victim

FeatureRecipe = Literal["copies", "literal", "optimised"]
ObjectiveName = Literal["self_training", "balanced", "train_error"]
Search = Literal["auto", "exact", "grouped"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackConfig:
    """What an injection attack may do, and the attacker's stand-ins for the victim.

    Attributes:
        ratio: injected nodes as a share of the real ones.
        mean_degree: added edges for each injected node. None is the graph's mean degree.
        degree_cap: the most edges on one injected node, as a multiple of their mean; or None.
        features: of the injected nodes: "copies" of random real rows, the NIPA paper's "literal"
            mean plus N(0, 1), or copies that NIPA and greedy have then "optimised".
        stealth: give the nodes the degrees, labels, features and similarity to their neighbours
            that real nodes have.
        labelled: False is an attacker that cannot set labels, so its nodes are not trained on.
        evade: a `defences.Pruning` that the attacker knows of. It adds only edges that this keeps.
        objective: "self_training" is the expected error on unlabelled nodes, with clean models'
            predictions in place of their labels. "balanced" is the same with every class weighing
            alike, as in balanced accuracy. "train_error" is the NIPA paper's Eq. 8.
        surrogate_penalty: the linear surrogate's L2 penalty on its mean loss, for rows of unit
            mean square length.
        temperature: softens the surrogate's scores into probabilities. The defaults of these two
            were chosen by the attacker's objective on Cora-ML and Citeseer.
        finalists: the best episodes by the surrogate, among which fresh copies of `model` choose.
        search: "exact" refits the surrogate after every edge, and "grouped" after a few in each
            group of nodes. "auto" chooses by the size.
        model: the victim that the attacker simulates: a built-in model, a `Classifier` or a
            callback.
    """

    ratio: float = 0.01
    mean_degree: float | None = None
    degree_cap: float | None = 2.0
    features: FeatureRecipe = "copies"
    stealth: bool = False
    labelled: bool = True
    evade: Pruning | None = None
    objective: ObjectiveName = "self_training"
    surrogate_penalty: float = 9e-4
    temperature: float = 0.35
    finalists: int = 20
    search: Search = "auto"
    model: VictimSpec = dataclasses.field(default_factory=gcn.Config)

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
    def threat_model(self) -> ThreatModel:
        """These settings as the reports state them."""
        nodes = "add nodes that look like real ones" if self.stealth else "add nodes"
        changes = nodes, "link them to any node", *["label them for training"] * self.labelled
        degree = self.mean_degree or "the graph's mean number of"
        return ThreatModel(
            changes=changes,
            budget=f"{100 * self.ratio:g}% more nodes, with {degree} edges each",
            targets="balanced " * (self.objective == "balanced")
            + "accuracy on all unlabelled nodes",
            knowledge="the edges, the features, the training and validation labels"
            + f", the defence {self.evade}" * bool(self.evade)
            + ", but no test label and no victim's seed",
        )

    @property
    def can_group(self) -> bool:
        """Whether the grouped search can serve these settings."""
        return True
