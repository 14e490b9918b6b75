"""What stealth, or a defence in the loop, takes away from a budget's choices."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.budget import Budget
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph, SparseRows
from jaxpoison.graph.disguise import Disguise, fitting_partners
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.likeness import Likeness, feature_rows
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
    rows, allowed = feature_rows(inject(graph, poison)), np.zeros((nodes, len(groups[0])), bool)
    degrees, caps = np.full(nodes, budget.max_degree), np.full(classes, nodes)
    if disguise:
        degrees, caps = disguise.degrees, disguise.label_caps
    for group in groups:
        places = np.flatnonzero(group < real + nodes)
        own = group[places][group[places] >= real] - real
        fits = disguise.fits[own] if disguise else None
        allowed[np.ix_(own, places)] = _partners(rows[group[places]], degrees[own], fits, cfg.evade)
    return budget.replace(
        degrees=degrees.astype(np.float32),
        allowed=allowed,
        label_caps=caps.astype(np.float32),
        label_pool=disguise and disguise.label_pool.astype(np.int32),
    )


def _partners(
    rows: sp.csr_array, degrees: np.ndarray, fits: np.ndarray | None, evade: Any
) -> np.ndarray:
    """`[injected, rows]`, where the injected rows come last, one for each of `degrees`."""
    everyone = np.arange(rows.shape[0])
    real = len(everyone) - len(degrees)
    likeness = Likeness.of(rows).between(everyone[real:], everyone[:real])
    allowed = np.ones((len(degrees), len(everyone)), bool)
    if fits is not None:
        allowed[:, :real], allowed[:, real:] = fitting_partners(likeness, fits), False
    if evade:
        allowed &= evade.admits(rows, everyone[real:], everyone)
    # A node that has too few partners to spend its edges on gets the most alike of the others.
    for node in np.flatnonzero(allowed[:, :real].sum(axis=1) < degrees):
        allowed[node, np.lexsort((-likeness[node], ~allowed[node, :real]))[: degrees[node]]] = True
    return allowed
