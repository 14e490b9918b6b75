"""Injected nodes that look real, and the partners that stealth or a defence leaves them."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.memory import require_room
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.attacks.perturbation import Injection, inject
from jaxpoison.graph.data.graph import Graph, SparseRows
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.models.victim import blinded

BLENDED_ROWS = 6  # set by hand, so that a new row is a near copy of none of them
FEWEST_PARTNERS = 16  # set by hand, so that the search always has a choice
PAIR_BYTES = 32


class Profile(NamedTuple):
    """What the injected nodes must be like, to pass for real ones."""

    features: sp.csr_array
    degrees: np.ndarray  # [injected]; they add up to the budget's edges
    fits: np.ndarray  # [injected]: the mean similarity to its neighbours that each should have
    label_pool: np.ndarray  # [injected] positions in `Graph.classes`, in the training set's shares
    label_caps: np.ndarray  # [classes]


def draw_profile(
    rng: np.random.Generator, graph: Graph, nodes: int, edges: int, partners: int
) -> Profile:
    adjacency, rows = graph.adjacency(), graph.features.to_scipy()
    degrees = np.diff(adjacency.indptr)
    # One from each quantile of the degrees, so that a small sample still has their shape.
    order = rng.permutation(graph.num_nodes)
    order = order[np.argsort(degrees[order], kind="stable")]
    patterns = order[((np.arange(nodes) + rng.random(nodes)) * len(order) / nodes).astype(int)]
    features = sp.vstack([_blend(rng, adjacency, rows, node) for node in patterns], format="csr")
    fits = np.nan_to_num(Similarity.among(graph).to_neighbours(graph.edges)[patterns])
    known = graph.positions(np.concatenate([graph.idx_train, graph.idx_val]))
    shares = np.bincount(known) / len(known)
    counts = _apportion(shares, nodes)
    caps = np.maximum(np.floor(nodes * shares + np.sqrt(nodes * shares * (1 - shares))), counts)
    pool = np.repeat(np.arange(len(shares)), counts)
    quotas = _fit_total(rng, degrees[patterns].clip(0, partners), edges, partners)
    return Profile(features, quotas, fits, pool, caps)


def fitting_partners(similarity: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """For each row, as many of its most alike nodes as leave their mean similarity at its `fit`."""
    ordered = -np.sort(-similarity, axis=1)
    means = np.cumsum(ordered, axis=1) / np.arange(1, ordered.shape[1] + 1)
    count = np.maximum((means >= fits[:, None]).sum(axis=1), min(FEWEST_PARTNERS, len(means.T)))
    return similarity >= ordered[np.arange(len(fits)), count - 1, None]


def _blend(
    rng: np.random.Generator, adjacency: sp.csr_array, rows: sp.csr_array, node: int
) -> sp.csr_array:
    """As many entries as `node` has, drawn from rows near it, so that it copies none of them."""
    near = adjacency[[node]].indices
    near = np.concatenate([rng.permutation(near), rng.permutation(adjacency[near[:32]].indices)])
    group = list(dict.fromkeys([node, *near.tolist()]))[:BLENDED_ROWS]
    pooled, own = rows[group], rows[[node]]
    shuffled = rng.permutation(pooled.nnz)
    firsts = np.sort(np.unique(pooled.indices[shuffled], return_index=True)[1])
    taken = shuffled[firsts[: own.nnz]]
    columns, values = pooled.indices[taken], pooled.data[taken]
    if own.nnz and (values % 1).any() and 2 * own.nnz < rows.shape[1]:
        # Sparse fractions are weights such as TF-IDF, whose rows are usually normalised.
        values = values * np.linalg.norm(own.data) / np.linalg.norm(values)
    return sp.csr_array((values, columns, [0, len(values)]), own.shape)


def _apportion(shares: np.ndarray, total: int) -> np.ndarray:
    return np.diff(np.round(np.cumsum(shares) / shares.sum() * total), prepend=0).astype(int)


def _fit_total(rng: np.random.Generator, degrees: np.ndarray, total: int, most: int) -> np.ndarray:
    """Add or take single edges, more often where there are many, until there are `total`."""
    degrees = degrees.copy()
    while gap := total - degrees.sum():
        if gap > 0:
            weights = (degrees**2 + 1e-9) * (degrees < most)
        else:
            weights = (degrees - 1 + 1e-9) ** 2 * (degrees > 0)
        moves = rng.multinomial(abs(gap), weights / weights.sum())
        degrees = (degrees + np.sign(gap) * moves).clip(0, most)
    return degrees


def limited(
    budget: Budget,
    graph: Graph,
    rows: sp.csr_array,
    evade: Pruning | None,
    profile: Profile | None,
    is_open: np.ndarray,
) -> Budget:
    """`budget`, with each injected node's partners and degree and each label's count held down.

    `is_open` marks the real nodes that may be partners at all.
    """
    real, nodes, classes = budget.real, budget.nodes, len(graph.classes)
    everyone = np.arange(real + nodes)
    groups = [everyone] if budget.groups is None else budget.groups.nodes
    pairs = nodes * len(groups[0]) * (2 + PAIR_BYTES / len(groups))
    require_room("stealth or evasion", {"lower ratio": pairs}, on_device=False)
    poison = Injection(SparseRows.of(rows), np.full(nodes, -1), np.zeros((0, 2), np.int64))
    unlinked = blinded(inject(graph, poison))
    cosines = Similarity.among(unlinked)
    kept = evade and Similarity.among(unlinked, evade.measure)
    allowed = np.zeros((nodes, len(groups[0])), bool)
    degrees, caps = np.full(nodes, budget.max_degree), np.full(classes, nodes)
    if profile:
        degrees, caps = profile.degrees.copy(), profile.label_caps
    for group in groups:
        places = np.flatnonzero(np.r_[is_open, np.ones(nodes, bool), False][group])
        members = group[places]
        injected, others = members[members >= real], members[members < real]
        own, similarity = injected - real, cosines.between(injected, others)
        partners = np.ones((len(own), len(members)), bool)
        if evade and kept:
            partners = kept.between(injected, members) >= evade.threshold
        to_real = partners[:, : len(others)]
        # Should a node need more partners, those that the defence keeps come first.
        merit = similarity + 2 * to_real
        if profile:
            to_real &= fitting_partners(similarity, profile.fits[own])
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
        label_pool=profile and profile.label_pool.astype(np.int32),
    )


def _degrees(kept: np.ndarray, edges: int) -> np.ndarray:
    """As many edges as the defence keeps for each node; more only if `edges` would not fit."""
    degrees = kept.copy()
    for _ in range(edges - kept.sum()):
        degrees[degrees.argmin()] += 1
    return degrees
