"""Adding facts in the order of their benefit for their risk."""

import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison.kg.attacks.budget import conclude, target_budgets
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.perturbation import AttackResult
from jaxpoison.kg.attacks.risk import take_affordable
from jaxpoison.kg.attacks.shortlist import Prospects, pool_size, shortlists
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.victim import Victim

CANDIDATE_BYTES = 40


@driver
def greedy_facts(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Facts in the order of their first-order benefit over their risk, while they fit."""

    def needs(targets: int) -> dict[str, float]:
        return {"lower shortlist": CANDIDATE_BYTES * targets * pool_size(kg, cfg, targets)}

    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint, needs)
    budgets, chosen = target_budgets(context), []
    for found, budget in zip(shortlists(context, budgets, [_value]), budgets, strict=True):
        risks = np.where(found.benefit > 0, found.risk, np.inf)
        chosen.append(found.facts[take_affordable(risks, budget, cfg.risk, cfg.most_facts)])
    return conclude(context, budgets, chosen)


def _value(facts: Prospects) -> np.ndarray:
    return facts.benefit / (facts.risk + 1e-9)
