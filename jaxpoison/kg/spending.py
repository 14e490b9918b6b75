"""Each target's budget, and the result that its facts add up to."""

import warnings
from collections.abc import Sequence

import numpy as np

from jaxpoison.kg.additions import Additions, AttackResult
from jaxpoison.kg.data import first_occurrences
from jaxpoison.kg.direct import direct_facts
from jaxpoison.kg.risk import parse_budget, total_risk
from jaxpoison.kg.scene import Scene
from jaxpoison.parallel.hosts import agreed

EMPTY_POISON = "the poison is empty: the budget is too small for any fact, or none that fits helped"


def target_budgets(scene: Scene, direct: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """The risk that each target may spend. `direct` is DirectAdd's poison, if already known."""
    amount, is_share = parse_budget(scene.cfg.budget)
    if not is_share:
        return np.broadcast_to(amount, len(scene.targets)).copy()
    direct = direct_facts(scene) if direct is None else direct
    return amount * np.array([total_risk(scene.risks(facts), scene.cfg.risk) for facts in direct])


def conclude(scene: Scene, budgets: np.ndarray, chosen: Sequence[np.ndarray]) -> AttackResult:
    """Join the targets' facts. One that several targets chose is added once, for the first."""
    cfg, chosen = scene.cfg, agreed(chosen)
    facts = np.concatenate(chosen).astype(np.int32)
    target = np.repeat(np.arange(len(chosen)), [len(each) for each in chosen])
    new = first_occurrences(scene.kg.codes(facts))
    facts, target = facts[new], target[new]
    risk = scene.risks(facts)
    by_target = np.split(risk, np.searchsorted(target, np.arange(1, len(chosen))))
    if not len(facts):
        warnings.warn(EMPTY_POISON, stacklevel=4)
    poison = Additions(
        facts=facts,
        risk=risk,
        target=target,
        targets=scene.targets,
        goal=cfg.goal,
        model=cfg.model,
        training=scene.victim.training,
    )
    spent = np.array([total_risk(risks, cfg.risk) for risks in by_target])
    return AttackResult(poison=poison, victim=scene.victim, budgets=budgets, spent=spent)
