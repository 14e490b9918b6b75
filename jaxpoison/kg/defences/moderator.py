"""The RATA paper's filter: models that have not seen a fact judge how plausible it is."""

import dataclasses

import jax
import numpy as np

from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences.bursts import require_share
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Training

FOLDS = 4
MODERATOR = Training(dim=64, epochs=12)


def implausibility(kg: KnowledgeGraph) -> np.ndarray:
    """By the score of a model that has not seen the fact.

    A moderator does not know which facts are new, so each fold is judged by a model of the others.
    """
    order = np.argsort(kg.codes(kg.train))
    folds, shares = np.empty(len(order), int), np.empty(len(order))
    folds[order] = np.random.default_rng(0).permutation(len(order)) % FOLDS
    for fold in range(FOLDS):
        facts, rest = kg.train[folds == fold], kg.train[order][folds[order] != fold]
        others = kg.with_parts(rest, kg.valid if len(kg.valid) else facts, kg.test)
        model = fit(jax.random.key(fold), others, "distmult", MODERATOR)
        known = np.sort(model.score(others.valid))
        lower = np.searchsorted(known, model.score(facts)) / len(known)
        # That a model has not seen an entity must not count against the fact.
        shares[folds == fold] = np.where(others.degrees[facts[:, ::2]].all(axis=1), 1 - lower, 0.5)
    return shares


@dataclasses.dataclass(frozen=True)
class Moderator:
    """The paper's plausibility filter: drops facts scoring below all but `share` of true ones."""

    share: float = 0.01

    def __post_init__(self) -> None:
        require_share(self.share)

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        return self.keep(kg, implausibility(kg))

    def keep(self, kg: KnowledgeGraph, scores: np.ndarray) -> KnowledgeGraph:
        return kg.with_training(kg.train[scores <= 1 - self.share])
