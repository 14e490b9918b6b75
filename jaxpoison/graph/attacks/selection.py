"""Picking one poison from many episodes, by the attacker's own objective."""

import dataclasses
import math
import operator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison._utils.rates import is_optax
from jaxpoison.graph.attacks.attacker import Attacker
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.feature_search import optimised_rows
from jaxpoison.graph.attacks.problem import Plan, Smoothing
from jaxpoison.graph.data.graph import SparseRows
from jaxpoison.graph.models.gcn import TwoLayers
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, VictimSpec, trained_scores

# The constants are set by hand, after trials on Cora-ML, Citeseer and chameleon.
JUDGES = 3  # fresh models for each finalist: enough to even out one unlucky seed
# A built-in model ranks poisons as well with these multiples of its epochs and of its rate.
SHORT_EPOCHS, SHORT_RATE = 0.35, 1.5
# A poison that misleads a narrow model may leave a wide one unharmed, and the other way round.
NARROW, WIDE = 16, 256
# A wide model learns fast, and as a rule validates best within this share of the epochs. It keeps
# its rate, since a faster one shrugs off poisons that harm the real one.
WIDE_EPOCHS = 0.12
# Of the damage, the other width may lose this share before it counts against a poison.
TOLERATED_SHARE = 0.25
SMALLEST_GAIN = 0.002  # in error rate, for a round of refining to have paid
# How far, as a share of the episode, a change's age is blurred before the older half is dropped.
AGE_NOISE = 0.15


class Finalist(NamedTuple):
    """A plan, with the attacker's objective under models trained from scratch on it."""

    plan: Any
    poison: Any
    objective: float  # an error rate, under the attacker's own model
    merit: float  # the same, less most of any shortfall at the other width
    smoothing: Smoothing  # of the surrogate that found it


class Judges:
    """The attacker's own model and, if that has a width, a much wider or narrower one."""

    def __init__(self, context: Attacker) -> None:
        self._context: Any = context
        self.finalists: list[Finalist] = []
        # Injections of one budget have one shape, unless a defence cuts each in its own way.
        is_defended = context.cfg.evade or isinstance(context.cfg.model, Defended)
        self._shapes = Shapes() if is_defended or not context.injected[0] else None

    @property
    def best(self) -> Finalist:
        return max(self.finalists, key=lambda each: each.merit)

    def consider(
        self, plans: Plan, scores: np.ndarray, most: int, smoothing: Smoothing | None = None
    ) -> None:
        """Judge the `most` best of `plans`, by the `scores` of a surrogate with that smoothing."""
        smoothing = smoothing or self._context.problem().smoothing
        every = plans, Smoothing(*(np.resize(it, len(scores)) for it in smoothing))
        candidates = []
        for index in rank_plans(plans, scores)[:most]:
            plan, own = jax.tree.map(operator.itemgetter(index), every)
            candidates.append((plan, self._context.poison(plan), own))
        self.judge(candidates)

    def judge(self, candidates: list[tuple[Any, Any, Smoothing]]) -> None:
        cfg = self._context.cfg
        own, other = _judge_models(cfg.model) if cfg.finalists > 1 else (cfg.model, None)
        errors = [self._error_rate(poison, own, JUDGES) for _, poison, _ in candidates]
        for index in np.argsort(errors)[::-1]:
            (plan, poison, smoothing), merit = candidates[index], errors[index]
            # The other width only ever lowers the merit, so it is asked only of a would-be leader.
            if other and (not self.finalists or merit > self.best.merit):
                # Wide models differ little from seed to seed.
                seeds = 1 if other.hidden == WIDE else JUDGES
                shortfall = merit - self._error_rate(poison, other, seeds)
                damage = max(merit - self._context.clean_error, 0)
                merit -= max(shortfall - TOLERATED_SHARE * damage, 0)
            self.finalists.append(Finalist(plan, poison, errors[index], merit, smoothing))

    def _error_rate(self, poison: Any, model: VictimSpec, seeds: int) -> float:
        context, keys = self._context, jax.random.split(self._context.judge_key, seeds)
        model = Defended(model, context.cfg.evade) if context.cfg.evade else model
        logits = trained_scores(keys, poison.apply(context.graph), model, self._shapes)
        return float(context.objective.mean_error_rate(logits))


def _judge_models(model: VictimSpec) -> tuple[VictimSpec, TwoLayers | None]:
    """`model`, with a shorter training if that is safe; and its twin of another width."""
    if not isinstance(model, TwoLayers) or is_optax(rate := model.learning_rate):
        return model, None
    epochs = math.ceil(SHORT_EPOCHS * model.epochs)
    own = dataclasses.replace(model, epochs=epochs, learning_rate=SHORT_RATE * rate)
    if model.hidden > math.sqrt(NARROW * WIDE):
        return own, dataclasses.replace(own, hidden=NARROW)
    epochs = math.ceil(WIDE_EPOCHS * model.epochs)
    return own, dataclasses.replace(model, hidden=WIDE, epochs=epochs)


def with_features(context: AttackContext, best: Finalist) -> Finalist:
    """`best` with optimised features, if they are wanted and do better."""
    if context.cfg.features != "optimised" or context.graph.featureless:
        return best
    judges, problem = Judges(context), context.problem().seen_by(best)
    drafts = map(SparseRows.of, optimised_rows(context, problem, best.plan))
    judges.finalists.append(best)
    judges.judge([(best.plan, best.poison.replace(features=it), best.smoothing) for it in drafts])
    return judges.best


def younger_half(rng: np.random.Generator, changes: int) -> np.ndarray:
    """The places of those changes that refining keeps.

    The others were made without knowing of the later ones, so they are the easiest to improve.
    """
    return np.sort(np.argsort(-rng.normal(np.arange(changes), AGE_NOISE * changes))[: changes // 2])


def rank_plans(plans: Plan, scores: np.ndarray) -> np.ndarray:
    """Plans from best to worst, with the best for each commonest label moved to the front.

    The surrogate is least sure which label harms a GCN most. Repeats, which episodes without
    exploration produce, are left out.
    """
    labels = np.asarray(plans.labels)
    whole = np.hstack([np.reshape(plans.edges, (len(labels), -1)), labels])
    order = np.unique(whole, axis=0, return_index=True)[1]
    order = order[np.argsort(-scores[order], kind="stable")]
    themes = [np.bincount(row).argmax() for row in labels[order]]
    leads = np.isin(np.arange(len(order)), np.unique(themes, return_index=True)[1])
    return np.concatenate([order[leads], order[~leads]])
