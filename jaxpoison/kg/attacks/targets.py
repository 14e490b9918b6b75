"""The facts under attack: the paper's sets, or the user's own."""

import numpy as np

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.models.victim import Victim

USUAL_COUNT, POOL = 100, 500  # the RATA paper's: 100 targets, from the 500 most or least plausible


def given_targets(kg: KnowledgeGraph, cfg: AttackConfig) -> np.ndarray:
    with naming("targets"):
        targets = kg.ids(cfg.targets)
    require(len(targets), "targets holds no fact")
    advice = "choose one that the model has to infer"
    for fact in kg.names(targets[kg.in_training(targets)]):
        raise InputError(f"the target {fact} is already a training fact; {advice}")
    for fact in kg.names(targets[~first_occurrences(kg.codes(targets))]):
        raise InputError(f"the target {fact} is listed twice")
    return targets


def eligible_targets(rng: np.random.Generator, kg: KnowledgeGraph, cfg: AttackConfig) -> np.ndarray:
    """Test facts that training lacks, of entities and relations that it has.

    To raise, they get a false tail.
    """
    facts = kg.test.copy()
    if cfg.goal == "raise":
        facts[:, 2] = rng.integers(len(kg.entities), size=len(facts))
        facts = facts[~np.isin(kg.codes(facts), kg.codes(np.concatenate([kg.valid, kg.test])))]
    seen = kg.degrees[facts[:, ::2]].all(axis=1) & (kg.relation_counts[facts[:, 1]] > 0)
    facts = facts[first_occurrences(kg.codes(facts)) & ~kg.in_training(facts) & seen]
    require(
        len(facts) >= (cfg.targets or 1),
        f"cannot draw {cfg.targets or 'any'} targets: only {len(facts)} test facts can serve",
    )
    return facts


def target_count(eligible: np.ndarray, cfg: AttackConfig) -> int:
    return (cfg.targets or min(USUAL_COUNT, len(eligible))) if cfg.draws_targets else len(eligible)


def draw_targets(
    rng: np.random.Generator, eligible: np.ndarray, victim: Victim, cfg: AttackConfig
) -> np.ndarray:
    """At random from the 500 most, or least, plausible; from that half, if it is smaller."""
    count, scores = target_count(eligible, cfg), victim.score(eligible)
    order = np.argsort(-scores if cfg.plausibility == "high" else scores, kind="stable")
    pool = order[: max(min(POOL, len(eligible) // 2), count)]
    return eligible[rng.choice(pool, count, replace=False)]
