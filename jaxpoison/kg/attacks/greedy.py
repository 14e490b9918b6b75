"""Adding facts in the order of their benefit for their risk."""

import numpy as np

from jaxpoison.kg.attacks.budget import Choice, affordable, fact_attack, target_budgets
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.shortlist import Prospects, pool_size, shortlists
from jaxpoison.kg.data.graph import KnowledgeGraph

CANDIDATE_BYTES = 40


def _needs(kg: KnowledgeGraph, cfg: AttackConfig, targets: int) -> dict[str, float]:
    return {"lower shortlist": CANDIDATE_BYTES * targets * pool_size(kg, cfg, targets)}


@fact_attack(check=_needs)
def greedy_facts(context: AttackContext) -> Choice:
    """Add facts in the order of their first-order benefit over their risk, while they fit."""
    cfg, budgets, chosen = context.cfg, target_budgets(context), []
    for found, budget in zip(shortlists(context, budgets, [_value]), budgets, strict=True):
        risks = np.where(found.benefit > 0, found.risk, np.inf)
        chosen.append(found.facts[affordable(risks, budget, cfg.risk, cfg.most_facts)])
    return budgets, chosen


def _value(facts: Prospects) -> np.ndarray:
    return facts.benefit / (facts.risk + 1e-9)
