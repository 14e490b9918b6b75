"""Exposure risk: of one fact, of a target's facts together, and the budget for it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from jaxpoison._utils.errors import InputError, require

Total = Literal["sum", "max"]
RiskBudget = float | str | Sequence[float] | np.ndarray
FactRisk = Callable[[np.ndarray, np.ndarray], Any]


def implausibility(facts: np.ndarray, plausibility: np.ndarray) -> np.ndarray:
    """The paper's risk."""
    return 1 - plausibility


def total_risk(risks: Any, total: Total) -> float:
    return math.fsum(risks) if total == "sum" else float(max(risks, default=0))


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


def take_affordable(risks: np.ndarray, budget: float, total: Total, most: int) -> np.ndarray:
    """Go through `risks` in order and take each that still fits, up to `most`. Gives positions."""
    taken: list[int] = []
    waiting = np.flatnonzero(risks <= budget)
    while len(waiting) and len(taken) < most:
        position, waiting = int(waiting[0]), waiting[1:]
        if total_risk(risks[np.array([*taken, position])], total) <= budget:
            taken.append(position)
        else:
            waiting = waiting[risks[waiting] < risks[position]]
    return np.array(taken, int)
