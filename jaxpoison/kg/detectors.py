"""Scores by which an added fact might stand out.

Each is the share of the validation facts, which are trusted, that look less suspect.
"""

import jax
import numpy as np

from jaxpoison.errors import require
from jaxpoison.kg.bursts import Oddness
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Training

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
        others = kg.with_training(kg.train[order][folds[order] != fold])
        model = fit(jax.random.key(fold), others, "distmult", MODERATOR)
        facts, known = kg.train[folds == fold], np.sort(model.score(kg.valid))
        lower = np.searchsorted(known, model.score(facts)) / len(known)
        # That a model has not seen an entity must not count against the fact.
        shares[folds == fold] = np.where(others.degrees[facts[:, ::2]].all(axis=1), 1 - lower, 0.5)
    return shares


def burstiness(kg: KnowledgeGraph) -> np.ndarray:
    """By how odd the fact is, and the others at its ends."""
    return share_below(kg, Oddness.of(kg).suspicion)


def share_below(kg: KnowledgeGraph, scores: np.ndarray) -> np.ndarray:
    """From scores of the training and then the validation facts."""
    require(len(kg.valid), "the data has no validation facts to compare with")
    own, known = np.split(scores, [len(kg.train)])
    # Past the last validation fact, scores keep their order.
    return (np.searchsorted(np.sort(known), own) + own / (own.max() + 1)) / (len(known) + 1)


DETECTORS = {"implausibility": implausibility, "burstiness": burstiness}


def suspicion(kg: KnowledgeGraph) -> dict[str, np.ndarray]:
    """Each detector's score for each training fact."""
    return {name: detect(kg) for name, detect in DETECTORS.items()}
