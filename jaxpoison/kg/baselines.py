"""Attacks that add facts without learning. All are called as `rata.train` is."""

from collections.abc import Sequence

import numpy as np
from jax import Array

from jaxpoison.errors import require
from jaxpoison.kg.additions import AttackResult
from jaxpoison.kg.config import AttackConfig
from jaxpoison.kg.criage import criage_facts
from jaxpoison.kg.data import KnowledgeGraph, first_occurrences
from jaxpoison.kg.direct import direct_facts
from jaxpoison.kg.footprint import pool_size
from jaxpoison.kg.incidence import Links
from jaxpoison.kg.risk import take_affordable
from jaxpoison.kg.scene import SEARCH, Scene
from jaxpoison.kg.shortlist import Prospects, shortlists
from jaxpoison.kg.spending import conclude, target_budgets
from jaxpoison.kg.victim import Victim
from jaxpoison.precision import single_precision
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Folder

RANDOM_DRAWS = 16_384
CANDIDATE_BYTES = 40


@single_precision
def direct_add(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """The `cfg.facts` facts that best pull each target's head or tail against its gradient."""
    scene = Scene.of(key, kg, cfg, victim, progress, checkpoint)
    chosen = direct_facts(scene)
    return conclude(scene, *_trimmed(scene, chosen, chosen))


@single_precision
def criage(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(model="distmult"),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """The `cfg.facts` facts that CRIAGE's inverter decodes for each target."""
    require(
        cfg.model in ("distmult", "complex"),
        f"criage needs a model that scores by a product (distmult or complex), not {cfg.model}",
    )
    scene = Scene.of(key, kg, cfg, victim, progress, checkpoint)
    return conclude(scene, *_trimmed(scene, criage_facts(scene)))


@single_precision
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
    scene = Scene.of(key, kg, cfg, victim, progress, checkpoint)
    budgets, rng, chosen = target_budgets(scene), host_rng(scene.stream(SEARCH)), []
    for ends, budget in zip(scene.anchors, budgets, strict=True):
        sizes = (2, 2 * len(kg.relations), len(kg.entities))
        side, way, partner = rng.integers(sizes, size=(RANDOM_DRAWS, 3)).T
        facts = Links.along(ends[side], way, partner, len(kg.relations)).facts()
        facts = facts[first_occurrences(kg.codes(facts))]
        chosen.append(facts[take_affordable(scene.risks(facts), budget, cfg.risk, cfg.most_facts)])
    return conclude(scene, budgets, chosen)


@single_precision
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

    scene = Scene.of(key, kg, cfg, victim, progress, checkpoint, needs)
    budgets, chosen = target_budgets(scene), []
    for found, budget in zip(shortlists(scene, budgets, [_value]), budgets, strict=True):
        risks = np.where(found.benefit > 0, found.risk, np.inf)
        chosen.append(found.facts[take_affordable(risks, budget, cfg.risk, cfg.most_facts)])
    return conclude(scene, budgets, chosen)


def _value(facts: Prospects) -> np.ndarray:
    return facts.benefit / (facts.risk + 1e-9)


def _trimmed(
    scene: Scene, chosen: Sequence[np.ndarray], direct: Sequence[np.ndarray] | None = None
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """The budgets, and the paper's way to meet them: drop the riskiest facts until the rest fit."""
    if scene.cfg.budget is None:
        return np.full(len(chosen), np.inf), chosen
    budgets, kept = target_budgets(scene, direct), []
    for facts, budget in zip(chosen, budgets, strict=True):
        risks = scene.risks(facts)
        order = np.argsort(risks, kind="stable")
        kept.append(facts[order[take_affordable(risks[order], budget, scene.cfg.risk, len(facts))]])
    return budgets, kept
