"""The settings that every attack on facts shares."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from jaxpoison._utils.errors import InputError, require, require_choice, require_counts
from jaxpoison.base import ThreatModel
from jaxpoison.kg.models.custom import ModelChoice
from jaxpoison.kg.models.victim import Training

Total = Literal["sum", "max"]
RiskBudget = float | str | Sequence[float] | np.ndarray
FactRisk = Callable[[np.ndarray, np.ndarray], Any]
Goal = Literal["sink", "raise"]
Plausibility = Literal["high", "low"]


def implausibility(facts: np.ndarray, plausibility: np.ndarray) -> np.ndarray:
    """Price facts as the RATA paper does.

    Args:
        facts: `[n, 3]` ids.
        plausibility: the `[n]` chances that a clean model finds them true.

    Returns:
        `[n]` risks: the chances that it finds them false.
    """
    return 1 - plausibility


def parse_budget(budget: RiskBudget | None) -> tuple[np.ndarray, bool]:
    """The amount, and whether it is a share of DirectAdd's risk rather than a risk."""
    given: Any = "100%" if budget is None else budget
    is_share = isinstance(given, str) and given.strip().endswith("%")
    problem = f'budget must be a risk of 0 or more, or a percentage such as "50%", not {budget!r}'
    try:
        amount = np.asarray(given.strip()[:-1] if is_share else given, np.float64)
    except (TypeError, ValueError):
        raise InputError(problem) from None
    require(amount.ndim <= 1 and np.isfinite(amount).all() and (amount >= 0).all(), problem)
    return (amount / 100 if is_share else amount), is_share


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackConfig:
    """The victim, the targets and the attacker's limits.

    A fact's risk is the chance that a clean model finds it false.

    Attributes:
        model: "transe", "transr", "distmult", "complex", "rotate" or a `Scorer`.
        training: how the victim is trained.
        targets: how many to draw from the test facts, or the facts by name or by id. None is 100,
            or all that there are.
        plausibility: draw them from the 500 that the model finds most ("high") or least plausible.
        goal: "sink" the scores of true facts, or "raise" those of false ones.
        budget: a risk for each target, a list of them, or a share such as "50%" of the risk that
            DirectAdd spends. None is "100%", and leaves DirectAdd and CRIAGE untrimmed.
        risk: whether the "sum" or the "max" of a target's risks must fit its budget.
        fact_risk: from `[n, 3]` ids and their `[n]` plausibilities to `[n]` risks, in NumPy.
        most_facts: the most added facts for each target; the RATA paper's m.
        facts: how many DirectAdd and CRIAGE add for each target.
        sample_share: the share of the entities that DirectAdd tries for each relation.
        ways: relations, each in one direction, that are scanned from each end of a target. None is
            all of them.
        shortlist: candidate facts kept for each target. None is every one that is scanned.
    """

    model: ModelChoice = "transe"
    training: Training = dataclasses.field(default_factory=Training)
    targets: Any = None
    plausibility: Plausibility = "high"
    goal: Goal = "sink"
    budget: RiskBudget | None = None
    risk: Total = "sum"
    fact_risk: FactRisk = implausibility
    most_facts: int = 50
    facts: int = 5
    sample_share: float = 0.2
    ways: int | None = 24
    shortlist: int | None = 256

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
    def threat_model(self) -> ThreatModel:
        """These settings as the reports state them."""
        return ThreatModel(
            changes=(f"add up to {self.most_facts} facts about each target's two entities",),
            budget=f"{'100%' if self.budget is None else self.budget} for each target, in risk or "
            "as a share of what direct-add spends",
            targets=f"chosen facts, whose scores it wants to {self.goal}. An added fact's risk is "
            "the chance that a clean model finds it false",
            knowledge="the training and validation facts and how the victim is trained, but not "
            "its seed",
        )

    @property
    def draws_targets(self) -> bool:
        """Whether `targets` is a count rather than facts."""
        return isinstance(self.targets, str) or not hasattr(self.targets, "__len__")

    @property
    def sign(self) -> float:
        """What to multiply a rise in a target's score by, to get the attacker's gain."""
        return -1.0 if self.goal == "sink" else 1.0
