"""Picking one poison from many episodes, by the attacker's own objective."""

import functools

import jax
import numpy as np
from jax import Array

from jaxpoison.graph import fitting
from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.data import SparseRows
from jaxpoison.graph.injection import Injection, inject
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
    shapes = Shapes()
    errors = [judge(setup, arena, plan, shapes) for plan in finalists]
    return finalists[np.argmax(errors)], max(errors)


def best_poison(
    setup: Setup, arena: Arena, plan: Plan, objective: float
) -> tuple[Injection, float]:
    """`plan` as a poison, with optimised features if they are wanted and do better."""
    found, graph, shapes = [(setup.poison(plan), objective)], setup.graph, Shapes()
    if setup.cfg.features == "optimised" and not (graph.origin and graph.origin.featureless):
        for rows in optimised_drafts(setup, arena, plan):
            poison = found[0][0].replace(features=SparseRows.of(rows))
            found.append((poison, _judge_on_host(setup, arena, poison, shapes)))
    return max(found, key=lambda each: each[1])


def shortlist(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats of a score, which episodes
    without exploration produce, are left out.
    """
    order = np.unique(-scores, return_index=True)[1]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])


def judge(setup: Setup, arena: Arena, plan: Plan, shapes: Shapes | None = None) -> float:
    """The attacker's objective, as an error rate, under models trained from scratch on `plan`."""
    if fitting.trains_in_search(model := setup.cfg.model):
        return float(_judge_on_device(_judges(setup), arena, plan, model))
    return _judge_on_host(setup, arena, setup.poison(plan), shapes)


def _judges(setup: Setup) -> Array:
    return jax.random.split(setup.judge_key, JUDGES)


def _judge_on_host(setup: Setup, arena: Arena, poison: Injection, shapes: Shapes | None) -> float:
    cfg = setup.cfg
    model = Defended(cfg.model, cfg.evade) if cfg.evade else cfg.model
    logits = trained_scores(_judges(setup), inject(setup.graph, poison), model, shapes)
    return float(_error_rate(arena, logits))


@functools.partial(jax.jit, static_argnames="model")
def _judge_on_device(keys: Array, arena: Arena, plan: Plan, model: fitting.Model) -> Array:
    return _error_rate(arena, fitting.fit_logits(keys, arena.planned(plan), model))


@jax.jit
def _error_rate(arena: Arena, logits: Array) -> Array:
    return jax.vmap(arena.goal.errors)(logits).mean() / arena.goal.size
