"""Each target's candidate facts as arrays of one shape, with what the heads see of them."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg import Victim, fit
from jaxpoison.kg.attacks.budget import target_budgets
from jaxpoison.kg.attacks.context import SEARCH, STAND_IN, AttackContext, check_victim
from jaxpoison.kg.attacks.shortlist import Prospects, Shortlist, shortlists
from jaxpoison.kg.models.scoring import Embeddings, Model
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle

GRADIENT_DIMENSIONS = 16  # principal components kept of the candidates' gradients; set by hand
TINY = 1e-6
SAME_RELATION_RISK = 3.0  # the risk that `same_relation` aims at, in fair shares; set by hand
# Keeps a running sum in single precision from creeping past the budget.
ROUNDING_ROOM = 1e-5
KEPT = 12  # training facts of each end that the oracle refits to; set by hand


def strength(facts: Prospects) -> np.ndarray:
    """The benefit, times the share of the fact's effect that moves the anchor, not the partner."""
    anchor, partner = np.sqrt(facts.anchor_degree + 2), np.sqrt(facts.partner_degree)
    return facts.benefit * partner / (anchor * (anchor + partner))


def strength_per_risk(facts: Prospects) -> np.ndarray:
    return strength(facts) / (facts.risk + facts.fair_risk + TINY)


def safety(facts: Prospects) -> np.ndarray:
    return -facts.risk


def same_relation(facts: Prospects) -> np.ndarray:
    """Facts on the target's own relation: under TransE, all that can move a loop."""
    miss = np.abs(facts.risk - SAME_RELATION_RISK * facts.fair_risk)
    return np.where(facts.shares_relation, -miss, -np.inf)


CRITERIA = (strength, strength_per_risk, safety, same_relation)


class Pool(NamedTuple):
    """One target. Arrays of candidates have them along the last axis."""

    target: Array
    own: LocalFacts
    side: Array
    slot: Array  # numbers the directed relations of one side from 0
    directed_relation: Array
    partner: Array
    shares_relation: Array  # 1 where the fact is on the target's own relation
    budget: Array
    target_features: Array
    risk: Array  # infinite for padding
    strength: Array  # scaled so that the largest is 1
    features: Array  # [features, candidates]
    gradients: Array  # [GRADIENT_DIMENSIONS, candidates]: of each fact's score, by its anchor


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """On the host: every target's budget and shortlist, and the oracle that scores additions."""

    context: AttackContext
    budgets: np.ndarray
    lists: Sequence[Shortlist]
    own: LocalFacts
    oracle: Oracle

    @classmethod
    def of(cls, context: AttackContext, stand_in: Victim) -> Self:
        rng = host_rng(jax.random.split(context.stream(SEARCH))[0])
        budgets = target_budgets(context)
        lists, own = shortlists(context, budgets, CRITERIA), neighbourhoods(rng, context)
        return cls(context, budgets, lists, own, Oracle.of(rng, stand_in, context.kg))

    def pools(self, rows: np.ndarray) -> Pool:
        """The pools of the targets in `rows`, stacked."""
        size = self.context.cfg.shortlist or max(len(each.risk) for each in self.lists) or 1
        made = [_pool(self, row, size) for row in rows]
        return jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *made)

    def facts(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Each target's facts, from `[targets, horizon]` places in its pool; -1 is none."""
        return [each.facts[row[row >= 0]] for each, row in zip(self.lists, chosen, strict=True)]


def second_model(
    context: AttackContext, given: Victim | None, progress: bool = False, checkpoint: Folder = None
) -> Victim:
    """The clean model that the oracle refits: `given`, or the victim's kind from another seed."""
    spec = context.stream(STAND_IN), context.kg, context.cfg.model, context.victim.training
    stand_in = fit(*spec, progress=progress, checkpoint=checkpoint) if given is None else given
    check_victim(stand_in, context.kg, context.cfg)
    return stand_in


def _pool(candidates: Candidates, row: int, size: int) -> Pool:
    context, found, budget = candidates.context, candidates.lists[row], candidates.budgets[row]
    kg, victim, target = context.kg, context.victim, context.targets[row]
    real = np.arange(size) < len(found.risk)
    facts, side, directed_relation, partner, benefit, risk = (
        np.pad(column, [(0, size - len(column))] + [(0, 0)] * (column.ndim - 1)) for column in found
    )
    forward = directed_relation < len(kg.relations)
    scores, gradients = jax.device_get(_slopes(victim.model, victim.embeddings, facts, forward))
    ends, gains = target[::2], context.gain_directions[row]
    norms, gain = np.linalg.norm(gradients, axis=1) + TINY, np.linalg.norm(gains, axis=1) + TINY
    units = gradients / norms[:, None] * real[:, None]
    shared = facts[:, 1] == target[1]
    anchor_degree, partner_degree = kg.degrees[ends[side]], kg.degrees[partner]
    merit = strength(Prospects(benefit, risk, risk, anchor_degree, partner_degree, shared))
    merit = merit / (np.abs(merit).max() + TINY)
    features = [
        merit,
        3 * (units * (gains / gain[:, None])[side]).sum(axis=1),
        np.log(norms / np.median(norms[: max(len(found.risk), 1)])).clip(-2, 2),
        np.tanh(victim.logit(scores) / 8) * 2,
        _log_count(partner_degree),
        _log_count(anchor_degree),
        _log_count(kg.relation_counts[facts[:, 1]]) / 2,
        # Another answer to the target's own query.
        directed_relation == target[1] + side * len(kg.relations),
        partner == ends[1 - side],
        shared,
    ]
    about = [
        *_log_count(kg.degrees[ends]),
        np.tanh(victim.logit(victim.score(target)) / 8),
        ends[0] == ends[1],
        _log_count(kg.relation_counts[target[1]]) / 2,
    ]
    slot = np.zeros(size, np.int32)
    for members in (real & (side == 0), real & (side == 1)):
        slot[members] = np.unique(directed_relation[members], return_inverse=True)[1]
    if context.cfg.risk == "sum":
        budget *= 1 - ROUNDING_ROOM
    # A few principal components suffice to tell which facts move an entity the same way.
    axes = np.linalg.eigh(units.T @ units)[1][:, -GRADIENT_DIMENSIONS:]
    decimals = (budget, about, np.where(real, risk, np.inf), merit, features, (units @ axes).T)
    whole = (side, slot, directed_relation, partner, shared)
    arrays = [np.array(x, np.int32) for x in whole] + [np.array(x, np.float32) for x in decimals]
    return Pool._make([target, LocalFacts._make(each[row] for each in candidates.own), *arrays])


def _log_count(counts: np.ndarray) -> np.ndarray:
    return np.log1p(counts) / 2 - 1


@functools.partial(jax.jit, static_argnums=0)
def _slopes(model: Model, tables: Embeddings, facts: Array, forward: Array) -> tuple[Array, Array]:
    """Each fact's score, and its gradient for the anchor."""
    differentiate = jax.vmap(jax.value_and_grad(model.score, (0, 2)))
    scores, (on_head, on_tail) = differentiate(*tables.rows(facts))
    return scores, jnp.where(forward[:, None], on_head, on_tail)


def neighbourhoods(rng: np.random.Generator, context: AttackContext) -> LocalFacts:
    """`[targets, 2 * KEPT]` facts: the facts that join the two ends, and a sample of the rest."""
    links, shape = context.incidence.links, (len(context.targets), 2, KEPT)
    places, weights = np.zeros(shape, int), np.zeros(shape, np.float32)
    for (target, side), anchor in np.ndenumerate(context.anchors):
        own = rng.permutation(np.arange(*context.incidence.span(anchor)))
        joins = links.partner[own] == context.anchors[target, 1 - side]
        ties, others = own[joins][: KEPT // 2], own[~joins]
        sample = others[: KEPT - len(ties)]
        kept = slice(len(ties) + len(sample))
        places[target, side, kept] = np.concatenate([ties, sample])
        # A tie is met from both of its ends.
        stands_for = [joins.sum() / max(2 * len(ties), 1), len(others) / max(len(sample), 1)]
        weights[target, side, kept] = np.repeat(stands_for, [len(ties), len(sample)])
    directed_relations = links.directed_relation(len(context.kg.relations))
    columns = (np.indices(shape)[1], directed_relations[places], links.partner[places])
    whole = (column.astype(np.int32) for column in columns)
    return LocalFacts._make(column.reshape(len(places), -1) for column in (*whole, weights))
