"""Test accuracy of victims trained from scratch. Only this module reads test labels."""

import dataclasses

import jraph
import numpy as np
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph import gcn
from jaxpoison.graph.convert import as_graph
from jaxpoison.graph.data import Graph
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.precision import single_precision
from jaxpoison.seeding import victim_keys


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
    key: Array, graph: Graph | jraph.GraphsTuple, seeds: int = 5, victim: gcn.Config = gcn.Config()
) -> np.ndarray:
    """The test accuracy of `seeds` GCNs trained from scratch on `graph`."""
    require(seeds >= 1, f"seeds must be at least 1, not {seeds}")
    graph = as_graph(graph)
    keys = victim_keys(key, seeds)
    logits = np.asarray(gcn.fit_logits(keys, gcn.Task.of(graph), victim))
    predicted = graph.classes[logits.argmax(axis=1)[:, graph.idx_test]]
    return (predicted == graph.labels[graph.idx_test]).mean(axis=1)


def evaluate(
    key: Array,
    graph: Graph | jraph.GraphsTuple,
    poison: Injection,
    seeds: int = 5,
    victim: gcn.Config = gcn.Config(),
) -> Evaluation:
    """Train victims from scratch with and without `poison`, on paired seeds."""
    graph = as_graph(graph)
    poisoned = inject(graph, poison)
    return Evaluation(accuracy(key, graph, seeds, victim), accuracy(key, poisoned, seeds, victim))
