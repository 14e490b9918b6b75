"""DirectAdd (Zhang et al., 2019)."""

from jaxpoison.kg.attacks.budget import conclude, direct_facts, trimmed
from jaxpoison.kg.attacks.context import AttackContext, fact_attack
from jaxpoison.kg.attacks.perturbation import AttackResult


@fact_attack()
def direct_add(context: AttackContext) -> AttackResult:
    """Add the `cfg.facts` facts that best move each target's head or tail against its gradient.

    With a budget, the riskiest are dropped until the rest fit.
    """
    chosen = direct_facts(context)
    return conclude(context, *trimmed(context, chosen, chosen))
