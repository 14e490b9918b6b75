"""What stealth, or a defence in the loop, takes away from a budget's choices."""

import math

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.budget import Budget
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph, SparseRows
from jaxpoison.graph.disguise import Disguise, fitting_partners
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.likeness import Likeness
from jaxpoison.graph.victims import blinded
from jaxpoison.memory import require_room

PAIR_BYTES = 32


def limited(
    budget: Budget,
    graph: Graph,
    features: sp.csr_array,
    cfg: AttackConfig,
    disguise: Disguise | None,
) -> Budget:
    """`budget`, with each injected node's partners and degree and each label's count held down."""
    real, nodes, classes = budget.real, budget.nodes, len(graph.classes)
    everyone = np.arange(real + nodes)
    groups = [everyone] if budget.groups is None else budget.groups.nodes
    pairs = nodes * len(groups[0]) * (2 + PAIR_BYTES / len(groups))
    require_room("stealth or evasion", {"lower ratio": pairs}, on_device=False)
    poison = Injection(SparseRows.of(features), np.full(nodes, -1), np.zeros((0, 2), np.int64))
    unlinked = blinded(inject(graph, poison))
    cosines = Likeness.among(unlinked)
    kept = cfg.evade and Likeness.among(unlinked, cfg.evade.measure)
    allowed = np.zeros((nodes, len(groups[0])), bool)
    degrees, caps = np.full(nodes, budget.max_degree), np.full(classes, nodes)
    if disguise:
        degrees, caps = disguise.degrees.copy(), disguise.label_caps
    for group in groups:
        places = np.flatnonzero(group < real + nodes)
        members = group[places]
        injected, others = members[members >= real], members[members < real]
        own, likeness = injected - real, cosines.between(injected, others)
        partners = np.ones((len(own), len(members)), bool)
        if cfg.evade and kept:
            partners = kept.between(injected, members) >= cfg.evade.threshold
        to_real = partners[:, : len(others)]
        # Should a node need more partners, those that the defence keeps come first.
        merit = likeness + 2 * to_real
        if disguise:
            to_real &= fitting_partners(likeness, disguise.fits[own])
            partners[:, len(others) :] = False
        else:
            share = math.ceil(budget.edges * len(own) / nodes)
            degrees[own] = _degrees(np.minimum(to_real.sum(axis=1), degrees[own]), share)
        for node in np.flatnonzero(to_real.sum(axis=1) < degrees[own]):
            best = np.lexsort((-merit[node], ~to_real[node]))
            to_real[node, best[: degrees[own[node]]]] = True
        allowed[np.ix_(own, places)] = partners
    return budget.replace(
        degrees=degrees.astype(np.float32),
        allowed=allowed,
        label_caps=caps.astype(np.float32),
        label_pool=disguise and disguise.label_pool.astype(np.int32),
    )


def _degrees(kept: np.ndarray, edges: int) -> np.ndarray:
    """As many edges as the defence keeps for each node; more only if `edges` would not fit."""
    degrees = kept.copy()
    for _ in range(edges - kept.sum()):
        degrees[degrees.argmin()] += 1
    return degrees
