"""The settings that all attacks on a graph share, and those of node injection."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from jaxpoison._utils.errors import require, require_choice, require_counts, require_positive
from jaxpoison.base import ThreatModel
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.victim import Trained, VictimSpec, require_victim

FeatureRecipe = Literal["copies", "literal", "optimised"]
ObjectiveName = Literal["self_training", "balanced", "train_error"]
Stage = Literal["training", "test"]
Search = Literal["auto", "exact", "grouped"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackerConfig:
    """What any attack on a graph aims at and may touch, and its stand-ins for the victim.

    Attributes:
        targets: the ids of the nodes to misclassify. None aims at overall accuracy.
        target_class: the class, as the data spells it, to which the targets are to be sent.
        controls: the ids of the only real nodes that the attacker may touch. None is all of them.
        stage: "training" poisons the data before the victim trains. "test" changes the graph under
            a trained one: `model` is then a `TrainedClassifier` or a function `predict(graph)`.
        stealth: make only changes that look like the real data.
        evade: a `defences.Pruning` that the attacker knows of. It adds only edges that this keeps.
        objective: "self_training" is the expected error on unlabelled nodes, with clean models'
            predictions in place of their labels. "balanced" is the same with every class weighing
            alike, as in balanced accuracy. "train_error" is the NIPA paper's Eq. 8.
        surrogate_penalty: the linear surrogate's L2 penalty on its mean loss, for rows of unit
            mean square length.
        temperature: softens the surrogate's scores into probabilities. The defaults of these two
            were chosen by the attacker's objective on Cora-ML and Citeseer.
        finalists: the best episodes by the surrogate, among which fresh copies of `model` choose.
        model: the victim that the attacker simulates: a built-in model, a `Classifier` or a
            callback.
    """

    targets: Sequence[Any] | None = None
    target_class: Any = None
    controls: Sequence[Any] | None = None
    stage: Stage = "training"
    stealth: bool = False
    evade: Pruning | None = None
    objective: ObjectiveName = "self_training"
    surrogate_penalty: float = 9e-4
    temperature: float = 0.35
    finalists: int = 20
    model: VictimSpec = dataclasses.field(default_factory=gcn.Config)

    def __post_init__(self) -> None:
        self._freeze_ids("targets")
        self._freeze_ids("controls")
        require_choice(self, "stage", Stage)
        if self.stage == "test" and not isinstance(self.model, Trained):
            vars(self)["model"] = Trained(self.model)
        require(
            self.stage == "test" or not isinstance(self.model, Trained),
            'a Trained model learns nothing from a poison, so set stage="test"',
        )
        require(self.targets or self.target_class is None, "target_class needs targets")
        require(
            not self.targets or self.objective == "self_training",
            f"the targets are the objective, so it cannot also be {self.objective}",
        )
        require_positive(self, "surrogate_penalty", "temperature")
        require_counts(self, "finalists")
        require_victim("model", self.model)
        require(
            self.evade is None or isinstance(self.evade, Pruning),
            "evade takes a defences.Pruning; for another defence, set model=Defended(...)",
        )
        require_choice(self, "objective", ObjectiveName)

    def _freeze_ids(self, name: str) -> None:
        """As a tuple of plain values, so that the config can be hashed and saved."""
        if (ids := getattr(self, name)) is None:
            return
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        is_list = isinstance(ids, Iterable) and not isinstance(ids, str)
        require(is_list, f"{name} must be a list of node ids, not {ids!r}")
        vars(self)[name] = ids = tuple(it.item() if hasattr(it, "item") else it for it in ids)
        require(ids, f"{name} names no node")

    def _threat_model(self, changes: tuple[str, ...], budget: str, nodes: str) -> ThreatModel:
        aim = "balanced " * (self.objective == "balanced") + f"accuracy on {nodes}"
        if self.targets:
            goal = "misclassified" if self.target_class is None else f"in class {self.target_class}"
            aim = f"having {len(set(self.targets))} chosen nodes {goal}"
        knowledge = (
            "the edges, the features, the training and validation labels"
            + f", the defence {self.evade}" * bool(self.evade)
            + ", the trained model" * (self.stage == "test")
            + ", but no test label"
            + " and no victim's seed" * (self.stage == "training")
        )
        parts = {"budget": budget, "targets": aim, "knowledge": knowledge}
        return ThreatModel(changes=changes, stage=self.stage, **parts)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackConfig(AttackerConfig):
    """What an injection attack may do. It also has every field of `AttackerConfig`.

    Attributes:
        ratio: injected nodes as a share of the real ones.
        mean_degree: added edges for each injected node. None is the graph's mean degree.
        degree_cap: the most edges on one injected node, as a multiple of their mean; or None.
        features: of the injected nodes: "copies" of random real rows, the NIPA paper's "literal"
            mean plus N(0, 1), or copies that NIPA and greedy have then "optimised".
        controls: the ids of the only real nodes that the injected ones may link to.
        stealth: give the nodes the degrees, labels, features and similarity to their neighbours
            that real nodes have.
        labelled: False is an attacker that cannot set labels, so its nodes are not trained on.
            At test time it is always False.
        search: "exact" refits the surrogate after every edge, and "grouped" after a few in each
            group of nodes. "auto" chooses by the size.
    """

    ratio: float = 0.01
    mean_degree: float | None = None
    degree_cap: float | None = 2.0
    features: FeatureRecipe = "copies"
    labelled: bool = True
    search: Search = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["labelled"] = self.labelled and self.stage == "training"
        require(0 < self.ratio <= 1, f"ratio must be above 0 and at most 1, not {self.ratio}")
        require(
            self.degree_cap is None or 1 <= self.degree_cap < math.inf,
            f"degree_cap must be at least 1, or None, not {self.degree_cap}",
        )
        if self.mean_degree is not None:
            require_positive(self, "mean_degree")
        require(
            self.features == "copies" or not self.stealth,
            f"stealth draws features that fit in, so they cannot be {self.features}",
        )
        require(
            self.features != "optimised" or not self.evade,
            "optimising the features would change which edges evade admits",
        )
        require_choice(self, "features", FeatureRecipe)
        require_choice(self, "search", Search)

    @property
    def threat_model(self) -> ThreatModel:
        """These settings as the reports state them."""
        nodes = "add nodes that look like real ones" if self.stealth else "add nodes"
        partners = f"{len(set(self.controls))} given nodes" if self.controls else "any node"
        changes = nodes, f"link them to {partners}", *["label them for training"] * self.labelled
        degree = self.mean_degree or "the graph's mean number of"
        budget = f"{100 * self.ratio:g}% more nodes, with {degree} edges each"
        return self._threat_model(changes, budget, "all unlabelled nodes")

    @property
    def can_group(self) -> bool:
        """Whether the grouped search can serve these settings."""
        return True
