"""Test accuracy, plain and balanced, of victims trained from scratch."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array

from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.seeding import MOST_SEEDS, victim_keys
from jaxpoison.base import NO_BETTER, Effect, beats_guessing
from jaxpoison.graph.attacks.perturbation import perturbed
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.victim import (
    Defence,
    Defended,
    VictimSpec,
    require_victim,
    trained_scores,
)

METRICS = ("accuracy", "balanced_accuracy")


def hits(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[seeds, 2, nodes]`, whose means over the nodes are accuracy and balanced accuracy."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    weights = np.stack([np.ones(len(labels)), len(labels) / (len(sizes) * sizes[classes])])
    return (predictions == labels[None])[:, None] * weights[None]


def majority_rate(labels: np.ndarray) -> float:
    """The accuracy of always naming the largest class."""
    return float(np.unique(labels, return_counts=True)[1].max() / len(labels))


def chance(labels: np.ndarray) -> float:
    """The balanced accuracy of any guess that ignores the node."""
    return 1 / len(np.unique(labels))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What fresh victims predict for the test nodes, without and with a poison.

    Attributes:
        labels: `[test nodes]` true labels, in the order of `graph.idx_test`.
        clean_predictions, poisoned_predictions: `[seeds, test nodes]` labels.
    """

    labels: np.ndarray
    clean_predictions: np.ndarray
    poisoned_predictions: np.ndarray

    @property
    def clean(self) -> np.ndarray:
        """Each seed's accuracy without the poison."""
        return self._means(self.clean_predictions)[0]

    @property
    def poisoned(self) -> np.ndarray:
        """Each seed's accuracy with the poison."""
        return self._means(self.poisoned_predictions)[0]

    @property
    def clean_balanced(self) -> np.ndarray:
        """Each seed's balanced accuracy, the mean of the classes' recalls, without the poison."""
        return self._means(self.clean_predictions)[1]

    @property
    def poisoned_balanced(self) -> np.ndarray:
        """Each seed's balanced accuracy with the poison."""
        return self._means(self.poisoned_predictions)[1]

    @property
    def points_lost(self) -> float:
        """The mean drop in accuracy, in percentage points."""
        return float(100 * (self.clean - self.poisoned).mean())

    @property
    def balanced_points_lost(self) -> float:
        """The mean drop in balanced accuracy, in percentage points."""
        return float(100 * (self.clean_balanced - self.poisoned_balanced).mean())

    @property
    def majority_rate(self) -> float:
        """The accuracy of always naming the test nodes' largest class."""
        return majority_rate(self.labels)

    @property
    def beats_guessing(self) -> bool:
        """Whether the clean victims clearly do. If not, they have nothing to lose."""
        balanced = hits(self.clean_predictions, self.labels)[:, 1]
        return beats_guessing(100 * balanced, 100 * chance(self.labels))

    @property
    def effects(self) -> dict[str, Effect]:
        """For `accuracy` and `balanced_accuracy`, as shares, with 95% intervals."""
        clean = hits(self.clean_predictions, self.labels)
        poisoned = hits(self.poisoned_predictions, self.labels)
        return {
            name: Effect.between(clean[:, i], poisoned[:, i], 1) for i, name in enumerate(METRICS)
        }

    def __repr__(self) -> str:
        lines = [f"{'':18}{'clean':>8}{'poisoned':>10}{'points lost':>13}  95% interval"]
        for name, it in self.effects.items():
            points = (100 * each for each in (it.drop, *it.interval))
            lost = "{:z13.1f}  {:z.1f} to {:z.1f}".format(*points)
            lines += [f"{name.replace('_', ' '):<18}{it.clean:8.4f}{it.poisoned:10.4f}{lost}"]
        lines += [f"{'majority rate':<18}{self.majority_rate:8.4f}"]
        return "\n".join(lines + [NO_BETTER] * (not self.beats_guessing))

    def _means(self, predictions: np.ndarray) -> np.ndarray:
        return hits(predictions, self.labels).mean(axis=2).T


@driver
def predictions(
    key: Array,
    graph: Graph,
    seeds: int = 5,
    victim: VictimSpec = gcn.Config(),
    defence: Defence | None = None,
) -> np.ndarray:
    """`[seeds, test nodes]` labels, from victims trained from scratch after `defence`."""
    require(1 <= seeds <= MOST_SEEDS, f"seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    require_victim("victim", victim)
    victim = victim if defence is None else Defended(victim, defence)
    scores = trained_scores(victim_keys(key, seeds), graph, victim)
    return graph.classes[scores.argmax(axis=1)[:, graph.idx_test]]


@driver
def accuracy(
    key: Array,
    graph: GraphLike,
    seeds: int = 5,
    victim: VictimSpec = gcn.Config(),
    defence: Defence | None = None,
    *,
    balanced: bool = False,
) -> np.ndarray:
    """Train victims from scratch on one graph.

    Args:
        key: seeds the victims.
        graph: the graph, clean or poisoned.
        seeds: how many victims to train.
        victim: a built-in model, a `Classifier` or a callback.
        defence: a function from a graph to a graph, applied first.
        balanced: give the mean of the classes' recalls instead.

    Returns:
        `[seeds]` test accuracies.
    """
    graph = as_graph(graph)
    found = predictions(key, graph, seeds, victim, defence)
    return hits(found, graph.labels[graph.idx_test])[:, int(balanced)].mean(axis=1)


@driver
def evaluate(
    key: Array,
    graph: GraphLike,
    poison: Any,
    seeds: int = 5,
    victim: VictimSpec = gcn.Config(),
    defence: Defence | None = None,
) -> Evaluation:
    """Train victims from scratch with and without `poison`, on paired seeds."""
    graph = as_graph(graph)
    both = graph, perturbed(graph, poison)
    found = (predictions(key, each, seeds, victim, defence) for each in both)
    return Evaluation(graph.labels[graph.idx_test], *found)
