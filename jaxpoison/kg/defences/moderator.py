"""The RATA paper's filter: models that have not seen a fact judge how plausible it is."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import numpy as np

from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences.bursts import require_share
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Training

FOLDS = 4
MODERATOR = Training(dim=64, epochs=12)  # an eighth of a victim's work, since there are four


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
    """The RATA paper's filter, which drops implausible training facts. Call it on the data.

    Attributes:
        share: of the validation facts, which are true, that would be dropped too.
    """

    detector: ClassVar[str] = "implausibility"
    adaptation: ClassVar[str] = (
        "The attacker adds only facts that would pass this filter if the filter used the "
        "attacker's own model."
    )

    share: float = 0.01

    def __post_init__(self) -> None:
        require_share(self.share)

    def __call__(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        return self.keep(kg, implausibility(kg))

    def keep(self, kg: KnowledgeGraph, scores: np.ndarray) -> KnowledgeGraph:
        return kg.with_training(kg.train[scores <= 1 - self.share])

    def adaptive_attack(self, search: Callable[..., Any], kg: KnowledgeGraph) -> Any:
        least = np.quantile(search().victim.plausibility(kg.valid), self.share)
        return search(fact_risk=_RiskIfPassed(float(least))).poison


@dataclasses.dataclass(frozen=True)
class _RiskIfPassed:
    least: float

    def __call__(self, facts: np.ndarray, plausibility: np.ndarray) -> np.ndarray:
        return np.where(plausibility >= self.least, 1 - plausibility, np.inf)


def options(kg: KnowledgeGraph) -> list[Moderator]:
    return [Moderator(0.03), Moderator(0.005)]
