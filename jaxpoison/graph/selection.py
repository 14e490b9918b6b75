"""Picking one poison from many episodes, by the attacker's own objective."""

import jax
import numpy as np
from jax import Array

from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.data import SparseRows
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.objective import Goal
from jaxpoison.graph.padding import Shapes
from jaxpoison.graph.tuning import optimised_drafts
from jaxpoison.graph.victims import Defended, trained_scores

JUDGES = 3


def best_plan(setup: Setup, arena: Arena, plans: Plan, scores: np.ndarray) -> tuple[Plan, float]:
    """The best of `plans`, and its objective as an error rate.

    The surrogate's `scores` name the finalists; freshly trained models rank them.
    """
    order = shortlist(np.asarray(plans.labels), scores)[: setup.cfg.finalists]
    finalists = [Plan(plans.edges[index], plans.labels[index]) for index in order]
    shapes = _shapes(setup)
    errors = [judge(setup, arena, setup.poison(plan), shapes) for plan in finalists]
    return finalists[np.argmax(errors)], max(errors)


def best_poison(
    setup: Setup, arena: Arena, plan: Plan, objective: float
) -> tuple[Injection, float]:
    """`plan` as a poison, with optimised features if they are wanted and do better."""
    found, graph, shapes = [(setup.poison(plan), objective)], setup.graph, _shapes(setup)
    if setup.cfg.features == "optimised" and not graph.featureless:
        for rows in optimised_drafts(setup, arena, plan):
            poison = found[0][0].replace(features=SparseRows.of(rows))
            found.append((poison, judge(setup, arena, poison, shapes)))
    return max(found, key=lambda each: each[1])


def _shapes(setup: Setup) -> Shapes | None:
    """Poisons of one budget have one shape, unless a defence cuts each in its own way."""
    return Shapes() if setup.cfg.evade or isinstance(setup.cfg.model, Defended) else None


def shortlist(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats of a score, which episodes
    without exploration produce, are left out.
    """
    order = np.unique(-scores, return_index=True)[1]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])


def judge(setup: Setup, arena: Arena, poison: Injection, shapes: Shapes | None = None) -> float:
    """The attacker's objective, as an error rate, under models trained from scratch on `poison`."""
    cfg, keys = setup.cfg, jax.random.split(setup.judge_key, JUDGES)
    model = Defended(cfg.model, cfg.evade) if cfg.evade else cfg.model
    logits = trained_scores(keys, inject(setup.graph, poison), model, shapes)
    return float(_error_rate(arena.goal, logits))


@jax.jit
def _error_rate(goal: Goal, logits: Array) -> Array:
    return jax.vmap(goal.errors)(logits).mean() / goal.size
