"""A trained node classifier as a value, which predicts on its own graph or an edited one."""

import dataclasses
import functools
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph, SparseRows
from jaxpoison.graph.data.scaling import Scaling, scaling_of
from jaxpoison.graph.models import gcn
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.victim import training_needs


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedClassifier:
    """A node classifier with its weights, as `jaxpoison.fit` returns it.

    Attributes:
        model: the architecture and its settings.
        params: the weights, for `model.apply`.
        classes: the training graph's labels, in the order of the scores.
        scaling: the training graph's feature scaling, which every later graph gets too.
        feature_names: its feature columns' headings, if it had any. Later graphs' must match.
    """

    model: Model
    params: Any = dataclasses.field(repr=False)
    classes: np.ndarray
    scaling: Scaling = dataclasses.field(repr=False)
    feature_names: tuple[str, ...] = dataclasses.field(default=(), repr=False)

    @classmethod
    def of(cls, graph: GraphLike, model: Model, params: Any) -> Self:
        """Wrap weights that you trained yourself.

        Args:
            graph: the graph on which they were trained.
            model: their architecture, such as a `Classifier`.
            params: the weights, for `model.apply`.

        Returns:
            The trained classifier.
        """
        graph = _checked(graph)
        scaling = scaling_of(graph.features.to_scipy())
        return cls(model, params, graph.classes, scaling, _feature_names(graph))

    @driver
    def scores(self, graph: GraphLike) -> np.ndarray:
        """Score every node, with no more training.

        Args:
            graph: the training graph, or any with the same feature columns.

        Returns:
            `[nodes, classes]` logits, in the order of `classes`.
        """
        scores = np.array(_apply(self.model, self.params, trained_task(self, graph)))
        if np.isnan(scores).any():
            raise FloatingPointError("the model gives scores that are not numbers")
        return scores

    @driver
    def predict(self, graph: GraphLike) -> np.ndarray:
        """Classify every node, with no more training.

        Args:
            graph: the training graph, or any with the same feature columns.

        Returns:
            `[nodes]` labels, numbered as in the training graph's `labels`.
        """
        return self.classes[self.scores(graph).argmax(axis=1)]


@driver
def fit(key: Array, graph: GraphLike, model: Model = gcn.Config()) -> TrainedClassifier:
    """Train a node classifier from scratch. Test labels are never used.

    Args:
        key: a random key.
        graph: a `Graph`, or a jraph, PyG or NetworkX graph.
        model: one of `jaxpoison.models`, a robust model of `defences`, or a `Classifier`.

    Returns:
        The model with the weights of its best validation epoch.

    Example:
        >>> trained = jaxpoison.fit(key, graph)
        >>> correct = trained.predict(graph) == graph.labels
        >>> bool(correct[graph.idx_test].mean() > 0.6)
        True
    """
    require(isinstance(model, Model), f"model must be a built-in model or a Classifier: {model!r}")
    graph = _checked(graph)
    require_room("training the model", training_needs(graph, model, 1))
    untrained = TrainedClassifier.of(graph, model, None)
    return dataclasses.replace(
        untrained, params=model.fit(key, model.task(graph, untrained.scaling))
    )


def trained_task(trained: TrainedClassifier, graph: GraphLike) -> gcn.Task:
    """`graph` on the device, as the training graph was."""
    graph, width = _checked(graph), len(trained.scaling.scales)
    if graph.featureless:
        # Nodes added since have one-hot columns of their own, for which there are no weights.
        graph = graph.replace(features=SparseRows.of(graph.features.to_scipy()[:, :width]))
    given = graph.features.shape[1]
    require(given == width, f"the model was trained on {width} features, not {given}")
    for ours, theirs in zip(trained.feature_names, _feature_names(graph), strict=False):
        require(ours == theirs, f"the feature {theirs!r} stands where training had {ours!r}")
    return trained.model.task(graph, trained.scaling).replace(num_classes=len(trained.classes))


def _feature_names(graph: Graph) -> tuple[str, ...]:
    return graph.origin.feature_names if graph.origin else ()


def _checked(graph: GraphLike) -> Graph:
    return graph.checked(blind=True) if isinstance(graph, Graph) else as_graph(graph)


@functools.partial(jax.jit, static_argnums=0)
def _apply(model: Model, params: Any, task: gcn.Task) -> Array:
    return model.apply(params, task)
