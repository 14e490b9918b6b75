"""What stealth, or a defence in the loop, takes away from a budget's choices."""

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
    require_room("stealth or evasion", {"lower ratio": PAIR_BYTES * nodes * real}, on_device=False)
    poison = Injection(SparseRows.of(features), np.full(nodes, -1), np.zeros((0, 2), np.int64))
    rows, everyone = feature_rows(inject(graph, poison)), np.arange(real + nodes)
    likeness = Likeness.of(rows).between(everyone[real:], everyone[:real])
    allowed = np.ones((nodes, real + nodes), bool)
    degrees, caps = np.full(nodes, budget.max_degree), np.full(classes, nodes)
    if disguise:
        degrees, caps = disguise.degrees, disguise.label_caps
        allowed[:, :real], allowed[:, real:] = fitting_partners(likeness, disguise.fits), False
    if cfg.evade:
        allowed &= cfg.evade.admits(rows, everyone[real:], everyone)
    # A node that has too few partners to spend its edges on gets the most alike of the others.
    for node in np.flatnonzero(allowed[:, :real].sum(axis=1) < degrees):
        allowed[node, np.lexsort((-likeness[node], ~allowed[node, :real]))[: degrees[node]]] = True
    return budget.replace(
        degrees=degrees.astype(np.float32),
        allowed=allowed,
        label_caps=caps.astype(np.float32),
        label_pool=disguise and disguise.label_pool.astype(np.int32),
    )
