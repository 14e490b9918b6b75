"""Random facts: the control for every other attack."""

from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.budget import conclude, target_budgets
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import SEARCH, AttackContext
from jaxpoison.kg.attacks.perturbation import AttackResult
from jaxpoison.kg.attacks.risk import take_affordable
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.victim import Victim

RANDOM_DRAWS = 16_384


@driver
def random_facts(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Random facts about each target's head or tail, for as long as any fits the budget."""
    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint)
    budgets, rng, chosen = target_budgets(context), host_rng(context.stream(SEARCH)), []
    for ends, budget in zip(context.anchors, budgets, strict=True):
        sizes = (2, 2 * len(kg.relations), len(kg.entities))
        side, directed_relation, partner = rng.integers(sizes, size=(RANDOM_DRAWS, 3)).T
        facts = Links.along(ends[side], directed_relation, partner, len(kg.relations)).facts()
        facts = facts[first_occurrences(kg.codes(facts))]
        chosen.append(
            facts[take_affordable(context.risks(facts), budget, cfg.risk, cfg.most_facts)]
        )
    return conclude(context, budgets, chosen)
