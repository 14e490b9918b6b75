"""Test accuracy of victims trained from scratch. Only this module reads test labels."""

import dataclasses

import numpy as np
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph import gcn
from jaxpoison.graph.convert import GraphLike, as_graph
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.victims import Defence, Defended, Victim, require_victim, trained_scores
from jaxpoison.precision import single_precision
from jaxpoison.seeding import MOST_SEEDS, victim_keys


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """Test accuracy of each victim seed, without and with the poison."""

    clean: np.ndarray
    poisoned: np.ndarray

    @property
    def points_lost(self) -> float:
        """The mean drop in accuracy, in percentage points."""
        return float(100 * (self.clean - self.poisoned).mean())


@single_precision
def accuracy(
    key: Array,
    graph: GraphLike,
    seeds: int = 5,
    victim: Victim = gcn.Config(),
    defence: Defence | None = None,
) -> np.ndarray:
    """The test accuracy of `seeds` victims trained from scratch on `graph`, after `defence`."""
    require(1 <= seeds <= MOST_SEEDS, f"seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    require_victim("victim", victim)
    graph, victim = as_graph(graph), Defended(victim, defence) if defence else victim
    scores = trained_scores(victim_keys(key, seeds), graph, victim)
    predicted = graph.classes[scores.argmax(axis=1)[:, graph.idx_test]]
    return (predicted == graph.labels[graph.idx_test]).mean(axis=1)


def evaluate(
    key: Array,
    graph: GraphLike,
    poison: Injection,
    seeds: int = 5,
    victim: Victim = gcn.Config(),
    defence: Defence | None = None,
) -> Evaluation:
    """Train victims from scratch with and without `poison`, on paired seeds."""
    graph = as_graph(graph)
    both = graph, inject(graph, poison)
    return Evaluation(*(accuracy(key, each, seeds, victim, defence) for each in both))
