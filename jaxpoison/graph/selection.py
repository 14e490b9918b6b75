"""Picking one poison from many episodes, by the attacker's own objective."""

import functools

import jax
import numpy as np
from jax import Array

from jaxpoison.graph import fitting
from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.injection import inject
from jaxpoison.graph.victims import trained_scores

JUDGES = 3


def best_plan(setup: Setup, arena: Arena, plans: Plan, scores: np.ndarray) -> tuple[Plan, float]:
    """The best of `plans`, and its objective as an error rate.

    The surrogate's `scores` name the finalists; freshly trained models rank them.
    """
    order = shortlist(np.asarray(plans.labels), scores)[: setup.cfg.finalists]
    finalists = [Plan(plans.edges[index], plans.labels[index]) for index in order]
    errors = [judge(setup, arena, plan) for plan in finalists]
    return finalists[np.argmax(errors)], max(errors)


def shortlist(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats of a score, which episodes
    without exploration produce, are left out.
    """
    order = np.unique(-scores, return_index=True)[1]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])


def judge(setup: Setup, arena: Arena, plan: Plan) -> float:
    """The attacker's objective, as an error rate, under models trained from scratch on `plan`."""
    keys, model = jax.random.split(setup.judge_key, JUDGES), setup.cfg.model
    if isinstance(model, fitting.Model):
        return float(_judge_on_device(keys, arena, plan, model))
    logits = trained_scores(keys, inject(setup.graph, setup.poison(plan)), model)
    return float(_error_rate(arena, logits))


@functools.partial(jax.jit, static_argnames="model")
def _judge_on_device(keys: Array, arena: Arena, plan: Plan, model: fitting.Model) -> Array:
    return _error_rate(arena, fitting.fit_logits(keys, arena.planned(plan), model))


@jax.jit
def _error_rate(arena: Arena, logits: Array) -> Array:
    return jax.vmap(arena.goal.errors)(logits).mean() / arena.goal.size
