"""The settings that every attack on a knowledge graph shares."""

import dataclasses
from typing import Any, Literal

from jaxpoison._utils.errors import require, require_choice, require_counts
from jaxpoison.kg.attacks.risk import FactRisk, RiskBudget, Total, implausibility, parse_budget
from jaxpoison.kg.models.custom import ModelChoice
from jaxpoison.kg.models.victim import Training

Goal = Literal["sink", "raise"]
Plausibility = Literal["high", "low"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackConfig:
    """The victim, the targets and the attacker's limits."""

    model: ModelChoice = "transe"
    training: Training = dataclasses.field(default_factory=Training)
    targets: Any = None
    """How many targets to draw (None: 100, or all there are), or the facts, by name or by id."""
    plausibility: Plausibility = "high"
    """Draw targets from the most or the least plausible."""
    goal: Goal = "sink"
    """Lower the scores of true facts, or raise those of false ones."""
    budget: RiskBudget | None = None
    """A risk for each target, a list of them, or a share such as "50%" of DirectAdd's risk.

    None is "100%", and leaves DirectAdd and CRIAGE untrimmed.
    """
    risk: Total = "sum"
    """How the risks of one target's facts combine."""
    fact_risk: FactRisk = implausibility
    """From `[n, 3]` ids and their `[n]` plausibilities to `[n]` risks, in NumPy."""
    most_facts: int = 50
    """The paper's m: facts for each target, under a budget."""
    facts: int = 5
    """Facts for each target that DirectAdd and CRIAGE add."""
    sample_share: float = 0.2
    """The share of relation and entity pairs that DirectAdd tries."""
    ways: int | None = 24
    """Relations, each in one direction, scanned from each end of a target. None: all of them."""
    shortlist: int | None = 256
    """Candidate facts kept for each target. None: every entity along those relations."""

    def __post_init__(self) -> None:
        choices = {"plausibility": Plausibility, "goal": Goal, "risk": Total}
        for name, literal in choices.items():
            require_choice(self, name, literal)
        given = (name for name in ("ways", "shortlist") if getattr(self, name) is not None)
        require_counts(self, "most_facts", "facts", *given)
        if self.draws_targets and self.targets is not None:
            require_counts(self, "targets")
        require(0 < self.sample_share <= 1, f"sample_share must be in (0, 1]: {self.sample_share}")
        require(callable(self.fact_risk), "fact_risk must be a function")
        parse_budget(self.budget)
        self.training.for_model(self.model)

    @property
    def draws_targets(self) -> bool:
        return isinstance(self.targets, str) or not hasattr(self.targets, "__len__")

    @property
    def sign(self) -> float:
        """What to multiply a rise in a target's score by, to get the attacker's gain."""
        return -1.0 if self.goal == "sink" else 1.0
