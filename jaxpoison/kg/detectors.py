"""Scores by which an added fact might stand out.

Each is the share of the validation facts, which are trusted, that look less suspect. Data
without any is held against its own training facts.
"""

import jax
import numpy as np

from jaxpoison.kg.bursts import Oddness
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.footprint import training_needs
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Training
from jaxpoison.memory import SCAN_OVERHEAD, require_room

FOLDS = 4
MODERATOR = Training(dim=64, epochs=12)
FACT_BYTES = 700  # measured, with its row of the result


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


def burstiness(kg: KnowledgeGraph) -> np.ndarray:
    """By how odd the fact is, and the others at its ends."""
    return share_below(kg, Oddness.of(kg).suspicion)


def share_below(kg: KnowledgeGraph, scores: np.ndarray) -> np.ndarray:
    """From scores of the training and then the validation facts."""
    own, known = np.split(scores, [len(kg.train)])
    known = known if len(known) else own
    # Past the last validation fact, scores keep their order.
    return (np.searchsorted(np.sort(known), own) + own / (own.max() + 1)) / (len(known) + 1)


DETECTORS = {"implausibility": implausibility, "burstiness": burstiness}


def suspicion(kg: KnowledgeGraph) -> dict[str, np.ndarray]:
    """Each detector's score for each training fact."""
    needs = training_needs(kg, "distmult", MODERATOR, 2) | {
        "use fewer facts": FACT_BYTES * len(kg.train)
    }
    require_room("the scan", needs, on_device=False, overhead=SCAN_OVERHEAD)
    return {name: detect(kg) for name, detect in DETECTORS.items()}
