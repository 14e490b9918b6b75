"""The facts worth considering for each target, out of all that touch its head or its tail."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxpoison.kg.benefit import scores_and_benefits
from jaxpoison.kg.data import first_occurrences
from jaxpoison.kg.grouping import PADDING, group_by_relation
from jaxpoison.kg.incidence import Links
from jaxpoison.kg.scene import SHORTLIST, Scene
from jaxpoison.seeding import host_rng

ANCHORS_AT_ONCE = 16
TARGETS_AT_ONCE = 128
PROBES = 32


class Prospects(NamedTuple):
    """What is known of candidate facts before any refit. The arrays broadcast together."""

    benefit: np.ndarray
    risk: np.ndarray
    fair_risk: np.ndarray  # what each fact may cost if the budget is to last for all of them
    anchor_degree: np.ndarray
    partner_degree: np.ndarray
    shares_relation: np.ndarray  # with the target


Criterion = Callable[[Prospects], np.ndarray]


class Shortlist(NamedTuple):
    """One target's legal and affordable candidates, best first by each criterion in turn."""

    facts: np.ndarray
    side: np.ndarray  # 0 where the target's head is the anchor, 1 where its tail is
    way: np.ndarray
    partner: np.ndarray
    benefit: np.ndarray
    risk: np.ndarray


class _Scan(NamedTuple):
    scene: Scene
    budgets: np.ndarray
    criteria: Sequence[Criterion]

    def along(
        self, way: int, slots: np.ndarray, partners: np.ndarray, rows: jax.Array | np.ndarray
    ) -> tuple[np.ndarray, Prospects]:
        """`[criteria, slots, partners]` merits, and their grounds. A slot is 2 * target + side."""
        scene, cfg = self.scene, self.scene.cfg
        anchors, tables = scene.anchors.ravel()[slots], scene.host_tables
        links = Links.along(anchors[:, None], way, partners[None], len(scene.kg.relations))
        padded = np.resize(slots, len(slots) + -len(slots) % ANCHORS_AT_ONCE)
        both = scores_and_benefits(
            scene.victim.model,
            tables.entities[scene.anchors.ravel()[padded]],
            scene.gain_directions[padded // 2, padded % 2],
            tables.relations.take(links.relation),
            np.full(len(padded), links.direction),
            rows,
        )
        scores, benefits = (np.asarray(values)[: len(slots)] for values in both)
        risks = scene.price(links.facts(), scores)
        budgets = self.budgets[slots // 2, None].astype(np.float32)
        fair = budgets / (cfg.most_facts if cfg.risk == "sum" else 1)
        degrees = [
            scene.kg.degrees[ids].astype(np.float32) for ids in (links.anchor, links.partner)
        ]
        shared = scene.targets[slots // 2, 1:2] == links.relation
        prospects = Prospects._make([benefits, risks, fair, *degrees, shared])
        return np.stack([criterion(prospects) for criterion in self.criteria]), prospects


def shortlists(scene: Scene, budgets: np.ndarray, criteria: Sequence[Criterion]) -> list[Shortlist]:
    """Scan every entity along each anchor's promising ways, and keep each criterion's best."""
    count = len(scene.targets)
    scan, edges = _Scan(scene, budgets, criteria), range(TARGETS_AT_ONCE, count, TARGETS_AT_ONCE)
    return [
        found for some in np.split(np.arange(count), edges) for found in _shortlists(scan, some)
    ]


def _shortlists(scan: _Scan, targets: np.ndarray) -> list[Shortlist]:
    (scene, budgets, criteria), entities = scan, np.arange(len(scan.scene.kg.entities))
    each = -(-scene.cfg.shortlist // len(criteria)) if scene.cfg.shortlist else None
    slots, ways = _promising_ways(scan, targets)
    found: dict[int, list[tuple[np.ndarray, ...]]] = {target: [] for target in targets}
    for group in group_by_relation(ways, ANCHORS_AT_ONCE):
        way, rows = ways[group[0]], slots[group[group != PADDING]]
        merits, prospects = scan.along(way, rows, entities, scene.victim.embeddings.entities)
        np.copyto(merits, -np.inf, where=prospects.risk > budgets[rows // 2, None])
        for slot, merit, benefit in zip(
            rows, merits.swapaxes(0, 1), prospects.benefit, strict=True
        ):
            anchor = scene.anchors.ravel()[slot]
            known = scene.incidence.links.partner[slice(*scene.incidence.span(anchor, way))]
            merit[:, np.append(known, anchor)] = -np.inf
            best = np.unique(_largest(merit, each))
            columns = np.broadcast_arrays(slot % 2, way, best, benefit[best])
            found[slot // 2].append((*columns, merit[:, best].T))
    return [_select(scene, i, budgets[i], parts) for i, parts in found.items()]


def _promising_ways(scan: _Scan, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of slot and way, judged by a few of the entities that each way is known to reach."""
    scene, count = scan.scene, 2 * len(scan.scene.kg.relations)
    distinct = scene.anchors[targets, 0] != scene.anchors[targets, 1]
    slots = np.sort(np.concatenate([2 * targets, 2 * targets[distinct] + 1]))
    wanted = scene.cfg.ways
    if wanted is None or count <= wanted:
        return slots.repeat(count), np.tile(np.arange(count), len(slots))
    links, rng = scene.incidence.links, host_rng(scene.stream(SHORTLIST))
    link_ways = links.way(count // 2)
    reached = np.split(links.partner[np.argsort(link_ways)], np.cumsum(np.bincount(link_ways))[:-1])
    merits = np.full((len(scan.criteria), len(slots), count), -np.inf, np.float32)
    for way, partners in enumerate(reached):
        if len(partners):
            probes = rng.choice(partners, PROBES)
            rows = scene.host_tables.entities[probes]
            merits[..., way] = scan.along(way, slots, probes, rows)[0].max(axis=-1)
    ways = [_in_turns(each.T, wanted) for each in merits.swapaxes(0, 1)]
    return slots.repeat([*map(len, ways)]), np.concatenate(ways)


def _in_turns(merits: np.ndarray, count: int | None) -> np.ndarray:
    """The `count` best rows: each column's best, then each one's second best, and so on."""
    turns = np.argsort(-merits, axis=0, kind="stable")[:count]
    order = turns[np.take_along_axis(merits, turns, axis=0) > -np.inf]
    return order[first_occurrences(order)][:count]


def _largest(merits: np.ndarray, count: int | None) -> np.ndarray:
    """The places of each row's `count` largest, in no order."""
    first = max(merits.shape[1] - (count or merits.shape[1]), 0)
    return np.argpartition(merits, first, axis=1)[:, first:]


def _select(
    scene: Scene, target: int, budget: float, parts: list[tuple[np.ndarray, ...]]
) -> Shortlist:
    side, way, partner, benefit, merits = map(np.concatenate, zip(*parts, strict=True))
    order = _in_turns(merits, scene.cfg.shortlist)
    side, way, partner, benefit = (column[order] for column in (side, way, partner, benefit))
    facts = Links.along(scene.anchors[target, side], way, partner, len(scene.kg.relations)).facts()
    risk = scene.risks(facts)
    usable = (risk <= budget) & first_occurrences(scene.kg.codes(facts))
    return Shortlist(*(column[usable] for column in (facts, side, way, partner, benefit, risk)))
