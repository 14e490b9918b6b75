"""Each target's budget, and the result that its facts add up to."""

import warnings
from collections.abc import Sequence

import numpy as np

from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.direct_search import direct_facts
from jaxpoison.kg.attacks.perturbation import Additions, AttackResult
from jaxpoison.kg.attacks.risk import parse_budget, take_affordable, total_risk
from jaxpoison.kg.data.graph import first_occurrences

EMPTY_POISON = "the poison is empty: the budget is too small for any fact, or none that fits helped"


def target_budgets(
    context: AttackContext, direct: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """The risk that each target may spend. `direct` is DirectAdd's poison, if already known."""
    amount, is_share = parse_budget(context.cfg.budget)
    if not is_share:
        return np.broadcast_to(amount, len(context.targets)).copy()
    direct = direct_facts(context) if direct is None else direct
    return amount * np.array(
        [total_risk(context.risks(facts), context.cfg.risk) for facts in direct]
    )


def conclude(
    context: AttackContext, budgets: np.ndarray, chosen: Sequence[np.ndarray]
) -> AttackResult:
    """Join the targets' facts. One that several targets chose is added once, for the first."""
    cfg, chosen = context.cfg, broadcast_from_leader(chosen)
    facts = np.concatenate(chosen).astype(np.int32)
    target = np.repeat(np.arange(len(chosen)), [len(each) for each in chosen])
    new = first_occurrences(context.kg.codes(facts))
    facts, target = facts[new], target[new]
    risk = context.risks(facts)
    by_target = np.split(risk, np.searchsorted(target, np.arange(1, len(chosen))))
    if not len(facts):
        warnings.warn(EMPTY_POISON, stacklevel=4)
    poison = Additions(
        facts=facts,
        risk=risk,
        target=target,
        targets=context.targets,
        goal=cfg.goal,
        model=cfg.model,
        training=context.victim.training,
    )
    spent = np.array([total_risk(risks, cfg.risk) for risks in by_target])
    return AttackResult(poison=poison, victim=context.victim, budgets=budgets, spent=spent)


def trimmed(
    context: AttackContext, chosen: Sequence[np.ndarray], direct: Sequence[np.ndarray] | None = None
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """The budgets, and the paper's way to meet them: drop the riskiest facts until the rest fit."""
    if context.cfg.budget is None:
        return np.full(len(chosen), np.inf), chosen
    budgets, kept = target_budgets(context, direct), []
    for facts, budget in zip(chosen, budgets, strict=True):
        risks = context.risks(facts)
        order = np.argsort(risks, kind="stable")
        kept.append(
            facts[order[take_affordable(risks[order], budget, context.cfg.risk, len(facts))]]
        )
    return budgets, kept
