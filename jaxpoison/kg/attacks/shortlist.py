"""The facts worth considering for each target, out of all that touch its head or its tail."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxpoison._utils.errors import require
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import SHORTLIST, AttackContext
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.data.incidence import PADDING, Links, group_by_relation
from jaxpoison.kg.surrogate.benefit import scores_and_benefits

ANCHORS_AT_ONCE = 16
TARGETS_AT_ONCE = 128
PROBES = 32  # entities by which a relation is judged before a full scan; set by hand
MOST_CANDIDATES = 10_000_000


class Prospects(NamedTuple):
    """What is known of candidate facts before any refit. The arrays broadcast together."""

    benefit: np.ndarray
    risk: np.ndarray
    fair_risk: np.ndarray  # what each fact may cost if the budget is to last for all of them
    anchor_degree: np.ndarray
    partner_degree: np.ndarray
    shares_relation: np.ndarray  # with the target


Criteria = Sequence[Callable[[Prospects], np.ndarray]]
Merits = tuple[np.ndarray, Prospects]


class Shortlist(NamedTuple):
    """One target's legal and affordable candidates, best first by each criterion in turn."""

    facts: np.ndarray
    side: np.ndarray  # 0 where the target's head is the anchor, 1 where its tail is
    directed_relation: np.ndarray
    partner: np.ndarray
    benefit: np.ndarray
    risk: np.ndarray


class _Scan(NamedTuple):
    context: AttackContext
    budgets: np.ndarray
    criteria: Criteria

    def along(self, directed: int, slots: np.ndarray, partners: np.ndarray, rows: Any) -> Merits:
        """`[criteria, slots, partners]` merits, and their grounds. A slot is 2 * target + side."""
        context, cfg, kg = self.context, self.context.cfg, self.context.kg
        anchors, tables = context.anchors.ravel(), context.host_tables
        links = Links.along(anchors[slots, None], directed, partners[None], len(kg.relations))
        padded = np.resize(slots, len(slots) + -len(slots) % ANCHORS_AT_ONCE)
        both = scores_and_benefits(
            context.victim.model,
            tables.entities[anchors[padded]],
            context.gain_directions[padded // 2, padded % 2],
            tables.relations.take(links.relation),
            np.full(len(padded), links.direction),
            rows,
        )
        scores, benefits = (np.asarray(values)[: len(slots)] for values in both)
        risks = context.price(links.facts(), scores)
        budgets = self.budgets[slots // 2, None].astype(np.float32)
        fair = budgets / (cfg.most_facts if cfg.risk == "sum" else 1)
        degrees = [kg.degrees[ids].astype(np.float32) for ids in (links.anchor, links.partner)]
        shared = context.targets[slots // 2, 1:2] == links.relation
        prospects = Prospects._make([benefits, risks, fair, *degrees, shared])
        return np.stack([criterion(prospects) for criterion in self.criteria]), prospects


def shortlists(context: AttackContext, budgets: np.ndarray, criteria: Criteria) -> list[Shortlist]:
    """Scan every entity along each anchor's promising relations; keep each criterion's best."""
    scan, count = _Scan(context, budgets, criteria), len(context.targets)
    blocks = np.split(np.arange(count), range(TARGETS_AT_ONCE, count, TARGETS_AT_ONCE))
    return [found for targets in blocks for found in _shortlists(scan, targets)]


def _shortlists(scan: _Scan, targets: np.ndarray) -> list[Shortlist]:
    context, budgets, criteria = scan
    entities, incidence = np.arange(len(context.kg.entities)), context.incidence
    each = -(-context.cfg.shortlist // len(criteria)) if context.cfg.shortlist else None
    slots, promising = _promising_relations(scan, targets)
    found: dict[int, list[tuple[np.ndarray, ...]]] = {target: [] for target in targets}
    for group in group_by_relation(promising, ANCHORS_AT_ONCE):
        directed, rows = promising[group[0]], slots[group[group != PADDING]]
        merits, prospects = scan.along(directed, rows, entities, context.victim.embeddings.entities)
        np.copyto(merits, -np.inf, where=prospects.risk > budgets[rows // 2, None])
        for row, slot in enumerate(rows):
            anchor, merit = context.anchors.ravel()[slot], merits[:, row]
            known = incidence.links.partner[slice(*incidence.span(anchor, directed))]
            merit[:, np.append(known, anchor)] = -np.inf
            best = np.unique(_largest(merit, each))
            columns = np.broadcast_arrays(slot % 2, directed, best, prospects.benefit[row, best])
            found[slot // 2].append((*columns, merit[:, best].T))
    return [_select(scan, target, parts) for target, parts in found.items()]


def _promising_relations(scan: _Scan, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of slot and directed relation, judged by a few entities that each is known to reach."""
    context, count = scan.context, 2 * len(scan.context.kg.relations)
    distinct = context.anchors[targets, 0] != context.anchors[targets, 1]
    slots = np.sort(np.concatenate([2 * targets, 2 * targets[distinct] + 1]))
    wanted = context.cfg.ways
    if wanted is None or count <= wanted:
        return slots.repeat(count), np.tile(np.arange(count), len(slots))
    links, rng = context.incidence.links, host_rng(context.stream(SHORTLIST))
    link_relations = links.directed_relation(count // 2)
    edges = np.cumsum(np.bincount(link_relations))[:-1]
    merits = np.full((len(scan.criteria), len(slots), count), -np.inf, np.float32)
    for directed, partners in enumerate(np.split(links.partner[np.argsort(link_relations)], edges)):
        if len(partners):
            probes = rng.choice(partners, PROBES)
            rows = context.host_tables.entities[probes]
            merits[..., directed] = scan.along(directed, slots, probes, rows)[0].max(axis=-1)
    promising = [_in_turns(each.T, wanted) for each in merits.swapaxes(0, 1)]
    return slots.repeat([*map(len, promising)]), np.concatenate(promising)


def _in_turns(merits: np.ndarray, count: int | None) -> np.ndarray:
    """The `count` best rows: each column's best, then each one's second best, and so on."""
    turns = np.argsort(-merits, axis=0, kind="stable")[:count]
    order = turns[np.take_along_axis(merits, turns, axis=0) > -np.inf]
    return order[first_occurrences(order)][:count]


def _largest(merits: np.ndarray, count: int | None) -> np.ndarray:
    """The places of each row's `count` largest, in no order."""
    first = max(merits.shape[1] - (count or merits.shape[1]), 0)
    return np.argpartition(merits, first, axis=1)[:, first:]


def _select(scan: _Scan, target: int, parts: list[tuple[np.ndarray, ...]]) -> Shortlist:
    context, kg = scan.context, scan.context.kg
    *columns, merits = map(np.concatenate, zip(*parts, strict=True))
    order = _in_turns(merits, context.cfg.shortlist)
    side, directed, partner, benefit = (column[order] for column in columns)
    facts = Links.along(context.anchors[target, side], directed, partner, len(kg.relations)).facts()
    found = Shortlist(facts, side, directed, partner, benefit, context.risks(facts))
    usable = (found.risk <= scan.budgets[target]) & first_occurrences(kg.codes(facts))
    return Shortlist._make(column[usable] for column in found)


def pool_size(kg: KnowledgeGraph, cfg: AttackConfig, targets: int) -> int:
    """The most candidate facts that one target keeps."""
    scanned = min(cfg.ways or math.inf, 2 * len(kg.relations))
    size = int(min(cfg.shortlist or math.inf, 2 * scanned * len(kg.entities)))
    require(
        targets * size <= MOST_CANDIDATES,
        f"{targets * size:,} candidate facts are past the limit of {MOST_CANDIDATES:,}; "
        "lower shortlist or the number of targets",
    )
    return size
