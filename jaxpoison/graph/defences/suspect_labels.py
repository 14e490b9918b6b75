"""Dropping training labels that the validation labels speak against."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, lsqr

from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.ops.propagation import normalised

RIDGE, RIDGE_ITERATIONS = 1.0, 30  # a unit penalty, for rows that are scaled to unit length


@dataclasses.dataclass(frozen=True)
class SuspectLabels:
    """Drops training labels that a model of the validation labels doubts. Call it on a graph.

    Attributes:
        threshold: the least score that a label needs to stay, as a share of the best class's.
    """

    adaptation: ClassVar[str] = (
        "The attacker misleads this defence's own model with unlabelled nodes, and then gives "
        "them the labels that the misled model accepts."
    )

    threshold: float = 0.3

    def __post_init__(self) -> None:
        require(0 <= self.threshold <= 1, f"threshold must be from 0 to 1: {self.threshold}")

    def __call__(self, graph: Graph) -> Graph:
        trust = label_trust(graph)
        # The best label always stays, since a victim needs one.
        return graph.replace(idx_train=graph.idx_train[trust >= min(self.threshold, trust.max())])

    def adaptive_attack(self, search: Callable[..., Any], graph: Graph) -> Any:
        # The defence's model learns from the validation labels, so those are the ones to attack.
        swapped = graph.replace(idx_train=graph.idx_val, idx_val=graph.idx_train)
        poison = search(swapped, labelled=False, features="optimised").poison
        scores = trusted_scores(poison.apply(graph))[graph.num_nodes :]
        return poison.replace(labels=graph.classes[scores.argmax(axis=1)])


def options(graph: Graph) -> list[SuspectLabels]:
    return [SuspectLabels(share) for share in (0.2, 0.5, 0.8)]


def label_trust(graph: Graph) -> np.ndarray:
    """For each training node, its label's score as a share of the best class's."""
    scores, labels = trusted_scores(graph)[graph.idx_train], graph.positions(graph.idx_train)
    trust = scores[np.arange(len(labels)), labels] / scores.max(axis=1).clip(1e-12)
    # Nothing speaks against a class that the validation nodes lack, or a node that scores nothing.
    is_judged = np.isin(labels, graph.positions(graph.idx_val)) & scores.any(axis=1)
    return np.where(is_judged, trust.clip(0), 1)


def trusted_scores(graph: Graph) -> np.ndarray:
    """`[nodes, classes]`, by ridge regression on twice-propagated rows and the validation labels.

    It never sees a training label, so no number of false ones can sway it.
    """
    propagation, rows = normalised(graph.adjacency()), Similarity.among(graph).rows
    to_val = propagation[graph.idx_val]

    def spread(weights: np.ndarray) -> np.ndarray:
        return propagation @ (rows @ weights)

    probes = np.random.default_rng(0).standard_normal((rows.shape[1], 16))
    scale = np.square(to_val @ spread(probes)).mean() ** -0.5
    known = LinearOperator(
        (len(graph.idx_val), rows.shape[1]),
        lambda weights: scale * (to_val @ spread(weights)),
        lambda errors: scale * (rows.T @ (propagation @ (to_val.T @ errors))),
    )
    if not sp.issparse(rows):
        known = scale * (to_val @ (propagation @ rows))
    targets = np.eye(len(graph.classes))[:, graph.positions(graph.idx_val)]
    weights = [lsqr(known, each, RIDGE**0.5, iter_lim=RIDGE_ITERATIONS)[0] for each in targets]
    return propagation @ spread(np.transpose(weights))
