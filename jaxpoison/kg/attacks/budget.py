"""Each target's budget, DirectAdd's search that sets it, and the result that facts add up to."""

import functools
import math
import warnings
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.config import parse_budget, take_affordable, total_risk
from jaxpoison.kg.attacks.context import DIRECT_ADD, AttackContext
from jaxpoison.kg.attacks.perturbation import Additions, AttackResult
from jaxpoison.kg.data.graph import first_occurrences
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.scoring import Embeddings, Model
from jaxpoison.kg.surrogate.benefit import scores_and_benefits

FEWEST_SAMPLED = 256  # so that a small graph is searched whole
TARGETS_AT_ONCE = 100
# Winners beyond the number wanted, since some turn out to be training facts.
SPARE = 8
EMPTY_POISON = "the poison is empty: the budget is too small for any fact, or none that fits helped"


def direct_facts(context: AttackContext) -> list[np.ndarray]:
    """For each target (h, r, t), the most beneficial facts of the forms (h, ?, ?) and (?, ?, t)."""
    kg, cfg, victim = context.kg, context.cfg, context.victim
    count = len(kg.entities)
    size = min(max(math.ceil(cfg.sample_share * count), FEWEST_SAMPLED), count)
    rng = host_rng(context.stream(DIRECT_ADD))
    order, starts = rng.permutation(count), rng.integers(count, size=len(kg.relations))
    kept, chosen = min(cfg.facts + SPARE, size), []
    for first in range(0, len(context.targets), TARGETS_AT_ONCE):
        some = slice(first, first + TARGETS_AT_ONCE)
        anchors, shifts = context.anchors[some], context.gain_directions[some]
        found = _best(victim.model, size, kept, victim.embeddings, anchors, shifts, order, starts)
        for pair, benefits, partners in zip(anchors, *jax.device_get(found), strict=True):
            best = np.argsort(-benefits.ravel(), kind="stable")[: SPARE * kept]
            side, relation, _ = place = np.unravel_index(best, benefits.shape)
            facts = Links(pair[side], relation, 1 - 2 * side, partners[place]).facts()
            chosen.append(context.first_legal(facts))
    return chosen


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _best(
    model: Model,
    size: int,
    kept: int,
    tables: Embeddings,
    anchors: Array,
    shifts: Array,
    order: Array,
    starts: Array,
) -> tuple[Array, Array]:
    """`[targets, 2, relations, kept]` benefits and partners, from `size` entities a relation."""
    points, directions = (
        tables.entities[anchors.ravel()],
        jnp.tile(jnp.array([1.0, -1.0]), len(anchors)),
    )

    def under(relation: Array) -> tuple[Array, Array]:
        sample = order[(starts[relation] + jnp.arange(size)) % len(order)]
        _, benefits = scores_and_benefits(
            model,
            points,
            shifts.reshape(points.shape),
            tables.relations.take(relation),
            directions,
            tables.entities[sample],
        )
        values, places = jax.lax.top_k(benefits, kept)
        return values, sample[places]

    found = jax.lax.map(under, jnp.arange(len(starts)))
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(*anchors.shape, -1, kept), found)


def target_budgets(
    context: AttackContext, direct: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """The risk that each target may spend. `direct` is DirectAdd's poison, if already known."""
    amount, is_share = parse_budget(context.cfg.budget)
    if not is_share:
        return np.broadcast_to(amount, len(context.targets)).copy()
    direct = direct_facts(context) if direct is None else direct
    return amount * np.array(
        [total_risk(context.risks(facts), context.cfg.risk) for facts in direct]
    )


def conclude(
    context: AttackContext, budgets: np.ndarray, chosen: Sequence[np.ndarray]
) -> AttackResult:
    """Join the targets' facts. One that several targets chose is added once, for the first."""
    cfg, chosen = context.cfg, broadcast_from_leader(chosen)
    facts = np.concatenate(chosen).astype(np.int32)
    target = np.repeat(np.arange(len(chosen)), [len(each) for each in chosen])
    new = first_occurrences(context.kg.codes(facts))
    facts, target = facts[new], target[new]
    risk = context.risks(facts)
    by_target = np.split(risk, np.searchsorted(target, np.arange(1, len(chosen))))
    if not len(facts):
        warnings.warn(EMPTY_POISON, stacklevel=4)
    poison = Additions(
        facts=facts,
        risk=risk,
        target=target,
        targets=context.targets,
        goal=cfg.goal,
        model=cfg.model,
        training=context.victim.training,
    )
    spent = np.array([total_risk(risks, cfg.risk) for risks in by_target])
    return AttackResult(poison=poison, victim=context.victim, budgets=budgets, spent=spent)


def trimmed(
    context: AttackContext, chosen: Sequence[np.ndarray], direct: Sequence[np.ndarray] | None = None
) -> tuple[np.ndarray, Sequence[np.ndarray]]:
    """The budgets, and the paper's way to meet them: drop the riskiest facts until the rest fit."""
    if context.cfg.budget is None:
        return np.full(len(chosen), np.inf), chosen
    budgets, kept = target_budgets(context, direct), []
    for facts, budget in zip(chosen, budgets, strict=True):
        risks = context.risks(facts)
        order = np.argsort(risks, kind="stable")
        kept.append(
            facts[order[take_affordable(risks[order], budget, context.cfg.risk, len(facts))]]
        )
    return budgets, kept
