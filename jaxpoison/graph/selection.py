"""Picking one poison from many episodes, by the attacker's own objective."""

import functools

import jax
import numpy as np
from jax import Array

from jaxpoison.graph import gcn
from jaxpoison.graph.arena import Arena, Plan, Setup

JUDGES = 3


def best_plan(setup: Setup, arena: Arena, plans: Plan, scores: np.ndarray) -> tuple[Plan, float]:
    """The best of `plans`, and its objective as an error rate.

    The surrogate's `scores` name the finalists; freshly trained GCNs rank them.
    """
    order = shortlist(np.asarray(plans.labels), scores)[: setup.cfg.finalists]
    finalists = [Plan(plans.edges[index], plans.labels[index]) for index in order]
    errors = [float(judge(setup.judge_key, arena, plan, setup.cfg.model)) for plan in finalists]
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


@functools.partial(jax.jit, static_argnames="model")
def judge(key: Array, arena: Arena, plan: Plan, model: gcn.Config) -> Array:
    """The attacker's objective, as an error rate, under GCNs trained from scratch on `plan`."""
    logits = gcn.fit_logits(jax.random.split(key, JUDGES), arena.planned(plan), model)
    return jax.vmap(arena.goal.errors)(logits).mean() / arena.goal.size
