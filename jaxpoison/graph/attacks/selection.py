"""Picking one poison from many episodes, by the attacker's own objective."""

import jax
import numpy as np
from jax import Array

from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.feature_search import optimised_rows
from jaxpoison.graph.attacks.perturbation import Injection, inject
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan
from jaxpoison.graph.data.graph import SparseRows
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, trained_scores
from jaxpoison.graph.surrogate.objective import Objective

JUDGES = 3  # fresh models for each finalist: enough to even out one unlucky seed


def best_plan(context: AttackContext, plans: Plan, scores: np.ndarray) -> tuple[Plan, float]:
    """The best of `plans`, and its objective as an error rate.

    The surrogate's `scores` name the finalists; freshly trained models rank them.
    """
    order = rank_plans(np.asarray(plans.labels), scores)[: context.cfg.finalists]
    finalists = [Plan(plans.edges[index], plans.labels[index]) for index in order]
    shapes = _shapes(context)
    errors = [judge(context, context.poison(plan), shapes) for plan in finalists]
    return finalists[np.argmax(errors)], max(errors)


def best_poison(
    context: AttackContext, problem: InjectionProblem, plan: Plan, objective: float
) -> tuple[Injection, float]:
    """`plan` as a poison, with optimised features if they are wanted and do better."""
    found, graph, shapes = [(context.poison(plan), objective)], context.graph, _shapes(context)
    if context.cfg.features == "optimised" and not graph.featureless:
        for rows in optimised_rows(context, problem, plan):
            poison = found[0][0].replace(features=SparseRows.of(rows))
            found.append((poison, judge(context, poison, shapes)))
    return max(found, key=lambda each: each[1])


def _shapes(context: AttackContext) -> Shapes | None:
    """Poisons of one budget have one shape, unless a defence cuts each in its own way."""
    return Shapes() if context.cfg.evade or isinstance(context.cfg.model, Defended) else None


def rank_plans(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats of a score, which episodes
    without exploration produce, are left out.
    """
    order = np.unique(-scores, return_index=True)[1]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])


def judge(context: AttackContext, poison: Injection, shapes: Shapes | None = None) -> float:
    """The attacker's objective, as an error rate, under models trained from scratch on `poison`."""
    cfg, keys = context.cfg, jax.random.split(context.judge_key, JUDGES)
    model = Defended(cfg.model, cfg.evade) if cfg.evade else cfg.model
    logits = trained_scores(keys, inject(context.graph, poison), model, shapes)
    return float(_error_rate(context.problem().objective, logits))


@jax.jit
def _error_rate(objective: Objective, logits: Array) -> Array:
    return jax.vmap(objective.errors)(logits).mean() / objective.size
