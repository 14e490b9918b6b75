"""Random facts: the control for every other attack."""

from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.budget import Choice, affordable, fact_attack, target_budgets
from jaxpoison.kg.attacks.context import SEARCH, AttackContext
from jaxpoison.kg.data.graph import first_occurrences
from jaxpoison.kg.data.incidence import Links

RANDOM_DRAWS = 16_384  # few random facts are cheap enough to fit a small budget


@fact_attack()
def random_facts(context: AttackContext) -> Choice:
    """Add random facts about each target's head or tail, for as long as any fits the budget."""
    kg, cfg = context.kg, context.cfg
    budgets, rng, chosen = target_budgets(context), host_rng(context.stream(SEARCH)), []
    for ends, budget in zip(context.anchors, budgets, strict=True):
        sizes = (2, 2 * len(kg.relations), len(kg.entities))
        side, directed, partner = rng.integers(sizes, size=(RANDOM_DRAWS, 3)).T
        facts = Links.along(ends[side], directed, partner, len(kg.relations)).facts()
        facts = facts[first_occurrences(kg.codes(facts))]
        chosen.append(facts[affordable(context.risks(facts), budget, cfg.risk, cfg.most_facts)])
    return budgets, chosen
