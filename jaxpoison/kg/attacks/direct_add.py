"""DirectAdd (Zhang et al., 2019)."""

from jaxpoison.kg.attacks.budget import Choice, direct_facts, fact_attack, trimmed
from jaxpoison.kg.attacks.context import AttackContext


@fact_attack()
def direct_add(context: AttackContext) -> Choice:
    """Add the `cfg.facts` facts that best move each target's head or tail against its gradient.

    With a budget, the riskiest are dropped until the rest fit.
    """
    return trimmed(context, direct_facts(context), is_direct=True)
