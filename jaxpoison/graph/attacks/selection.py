"""Picking one poison from many episodes, by the attacker's own objective."""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.feature_search import optimised_rows
from jaxpoison.graph.attacks.perturbation import Injection, inject
from jaxpoison.graph.attacks.problem import Plan
from jaxpoison.graph.data.graph import SparseRows
from jaxpoison.graph.models.gcn import TwoLayers
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, VictimSpec, trained_scores
from jaxpoison.graph.surrogate.objective import Objective

JUDGES = 3  # fresh models for each finalist: enough to even out one unlucky seed
# A poison that misleads a narrow model may leave a wide one unharmed, and the other way round.
NARROW, WIDE, OTHER_JUDGES = 16, 256, 2
# A wide model that escapes does so by validating best within this share of the epochs.
WIDE_EPOCHS = 0.08
# Of the damage that is lost at the other width, this weight counts beyond this share, which the
# judges' noise could explain. Both are set by hand.
SHORTFALL_WEIGHT, TOLERATED_SHARE = 1.0, 0.25


class Finalist(NamedTuple):
    """A plan, with the attacker's objective under models trained from scratch on it."""

    plan: Plan
    poison: Injection
    objective: float  # an error rate, under the attacker's own model
    merit: float  # the same, less most of any shortfall at the other width


class Judges:
    """The attacker's own model and, if that has a width, a much wider or narrower one."""

    def __init__(self, context: AttackContext) -> None:
        self._context = context
        self.finalists: list[Finalist] = []
        # Poisons of one budget have one shape, unless a defence cuts each in its own way.
        is_defended = context.cfg.evade or isinstance(context.cfg.model, Defended)
        self._shapes = Shapes() if is_defended else None

    @property
    def best(self) -> Finalist:
        return max(self.finalists, key=lambda each: each.merit)

    def consider(self, plans: Plan, scores: np.ndarray, most: int) -> None:
        """Judge the `most` best of `plans`, by the surrogate's `scores`."""
        order = rank_plans(np.asarray(plans.labels), scores)[:most]
        chosen = (Plan(plans.edges[index], plans.labels[index]) for index in order)
        self.judge([(plan, self._context.poison(plan)) for plan in chosen])

    def judge(self, candidates: list[tuple[Plan, Injection]]) -> None:
        cfg = self._context.cfg
        other = _other_width(cfg.model) if cfg.finalists > 1 else None
        errors = [self._error_rate(poison, cfg.model, JUDGES) for _, poison in candidates]
        for index in np.argsort(errors)[::-1]:
            (plan, poison), merit = candidates[index], errors[index]
            # The other width only ever lowers the merit, so it is asked only of a would-be leader.
            if other and (not self.finalists or merit > self.best.merit):
                shortfall = merit - self._error_rate(poison, other, OTHER_JUDGES)
                damage = max(merit - float(self._context.problem().objective.least_error), 0)
                merit -= SHORTFALL_WEIGHT * max(shortfall - TOLERATED_SHARE * damage, 0)
            self.finalists.append(Finalist(plan, poison, errors[index], merit))

    def _error_rate(self, poison: Injection, model: VictimSpec, seeds: int) -> float:
        context, keys = self._context, jax.random.split(self._context.judge_key, seeds)
        model = Defended(model, context.cfg.evade) if context.cfg.evade else model
        logits = trained_scores(keys, inject(context.graph, poison), model, self._shapes)
        return float(_error_rate(context.problem().objective, logits))


def _other_width(model: VictimSpec) -> TwoLayers | None:
    if not isinstance(model, TwoLayers):
        return None
    if model.hidden > math.sqrt(NARROW * WIDE):
        return dataclasses.replace(model, hidden=NARROW)
    return dataclasses.replace(model, hidden=WIDE, epochs=math.ceil(WIDE_EPOCHS * model.epochs))


def with_features(context: AttackContext, best: Finalist) -> Finalist:
    """`best` with optimised features, if they are wanted and do better."""
    if context.cfg.features != "optimised" or context.graph.featureless:
        return best
    judges, drafts = Judges(context), optimised_rows(context, context.problem(), best.plan)
    judges.finalists.append(best)
    judges.judge([(best.plan, best.poison.replace(features=SparseRows.of(it))) for it in drafts])
    return judges.best


def rank_plans(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats of a score, which episodes
    without exploration produce, are left out.
    """
    order = np.unique(-scores, return_index=True)[1]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])


@jax.jit
def _error_rate(objective: Objective, logits: Array) -> Array:
    return jax.vmap(objective.errors)(logits).mean() / objective.size
