"""Attacks within a budget: DirectAdd's search that sets it, the facts that fit, and the result."""

import functools
import math
import warnings
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver, named_after
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.config import AttackConfig, Total, parse_budget
from jaxpoison.kg.attacks.context import DIRECT_ADD, AttackContext
from jaxpoison.kg.attacks.perturbation import Additions, AttackResult
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.scoring import Embeddings, Model
from jaxpoison.kg.models.victim import Victim
from jaxpoison.kg.surrogate.benefit import scores_and_benefits

FEWEST_SAMPLED = 256  # so that a small graph is searched whole
TARGETS_AT_ONCE = 100
# Winners beyond the number wanted, since some turn out to be training facts.
SPARE = 8
EMPTY_POISON = "the poison is empty: the budget is too small for any fact, or none that fits helped"
Choice = tuple[np.ndarray, list[np.ndarray]]  # each target's budget, and its facts


def direct_facts(context: AttackContext) -> list[np.ndarray]:
    """For each target (h, r, t), the most beneficial facts of the forms (h, ?, ?) and (?, ?, t)."""
    kg, cfg, victim = context.kg, context.cfg, context.victim
    count = len(kg.entities)
    size = min(max(math.ceil(cfg.sample_share * count), FEWEST_SAMPLED), count)
    rng = host_rng(context.stream(DIRECT_ADD))
    draw = rng.permutation(count), rng.integers(count, size=len(kg.relations))
    kept, chosen = min(cfg.facts + SPARE, size), []
    for first in range(0, len(context.targets), TARGETS_AT_ONCE):
        some = slice(first, first + TARGETS_AT_ONCE)
        anchors, shifts = context.anchors[some], context.gain_directions[some]
        found = _best(victim.model, size, kept, victim.embeddings, anchors, shifts, draw)
        for pair, benefits, partners in zip(anchors, *jax.device_get(found), strict=True):
            best = np.argsort(-benefits.ravel(), kind="stable")[: SPARE * kept]
            side, relation, _ = place = np.unravel_index(best, benefits.shape)
            facts = Links(pair[side], relation, 1 - 2 * side, partners[place]).facts()
            chosen.append(context.first_legal(facts))
    return chosen


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _best(
    model: Model, size: int, kept: int, tables: Embeddings, ends: Array, shifts: Array, draw: tuple
) -> tuple[Array, Array]:
    """`[targets, 2, relations, kept]` benefits and partners, from `size` entities a relation.

    `draw` is an order of all entities, and where in it each relation's sample starts.
    """
    order, starts = draw
    points = tables.entities[ends.ravel()]
    shifts, directions = shifts.reshape(points.shape), jnp.tile(jnp.array([1.0, -1.0]), len(ends))

    def under(number: Array) -> tuple[Array, Array]:
        sample = order[(starts[number] + jnp.arange(size)) % len(order)]
        relation, partners = tables.relations.take(number), tables.entities[sample]
        _, benefits = scores_and_benefits(model, points, shifts, relation, directions, partners)
        values, places = jax.lax.top_k(benefits, kept)
        return values, sample[places]

    found = jax.lax.map(under, jnp.arange(len(starts)))
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(*ends.shape, -1, kept), found)


def total_risk(risks: np.ndarray, total: Total) -> float:
    return math.fsum(risks) if total == "sum" else float(max(risks, default=0))


def target_budgets(context: AttackContext, direct: list[np.ndarray] | None = None) -> np.ndarray:
    """The risk that each target may spend. `direct` is DirectAdd's poison, if already known."""
    amount, is_share = parse_budget(context.cfg.budget)
    if not is_share:
        return np.broadcast_to(amount, len(context.targets)).copy()
    risks = map(context.risks, direct or direct_facts(context))
    return amount * np.array([total_risk(each, context.cfg.risk) for each in risks])


def affordable(risks: np.ndarray, budget: float, total: Total, most: int) -> list[int]:
    """Go through `risks` in order and take each that still fits, up to `most`. Gives positions."""
    taken: list[int] = []
    waiting = np.flatnonzero(risks <= budget)
    while len(waiting) and len(taken) < most:
        position, waiting = int(waiting[0]), waiting[1:]
        if total_risk(risks[[*taken, position]], total) <= budget:
            taken.append(position)
        else:
            waiting = waiting[risks[waiting] < risks[position]]
    return taken


def trimmed(context: AttackContext, chosen: list[np.ndarray], is_direct: bool = False) -> Choice:
    """The paper's way to meet the budgets: drop the riskiest facts until the rest fit.

    `is_direct` says that the facts are DirectAdd's, whose search then need not be made again.
    """
    if context.cfg.budget is None:
        return np.full(len(chosen), np.inf), chosen
    budgets, kept = target_budgets(context, chosen if is_direct else None), []
    for facts, budget in zip(chosen, budgets, strict=True):
        risks = context.risks(facts)
        order = np.argsort(risks, kind="stable")
        kept.append(facts[order][affordable(risks[order], budget, context.cfg.risk, len(facts))])
    return budgets, kept


def conclude(context: AttackContext, budgets: np.ndarray, chosen: list[np.ndarray]) -> AttackResult:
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


def fact_attack(
    default: AttackConfig = AttackConfig(), check: Callable[..., dict[str, float]] = lambda *_: {}
) -> Callable[[Callable[[AttackContext], Choice]], Callable[..., AttackResult]]:
    """Gives a search the call and the result that all attacks on facts share.

    Before anything trains, `check(kg, cfg, targets)` may refuse, and gives the search's bytes.
    """

    def decorate(search: Callable[[AttackContext], Choice]) -> Callable[..., AttackResult]:
        def attack(
            key: Array,
            kg: KnowledgeGraph,
            cfg: AttackConfig = default,
            *,
            victim: Victim | None = None,
            progress: bool = False,
            checkpoint: Folder = None,
        ) -> AttackResult:
            """
            Args:
                key: seeds the victim, and draws the targets and every random choice.
                kg: the clean data.
                cfg: the victim's kind, the targets and the budget.
                victim: a model that is already trained on `kg`, to spare training one.
                progress: show a progress bar.
                checkpoint: a folder in which to save progress; the same call goes on from there.

            Returns:
                A `kg.AttackResult`, whose `poison` is `Additions`.
            """
            needs = functools.partial(check, kg, cfg)
            context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint, needs)
            return conclude(context, *search(context))

        return driver(named_after(search, attack))

    return decorate
