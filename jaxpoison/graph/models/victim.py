"""Scores from any kind of victim, trained from scratch and never shown a test label."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.memory import require_room
from jaxpoison._utils.seeding import host_seed
from jaxpoison._utils.sharding import device_count
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.train import fit_logits

Callback = Callable[[Graph, int], Any]
VictimSpec = Model | Callback
Defence = Callable[[Graph], Graph]
# The most numbers that the seeds trained side by side may hold.
NUMBERS_AT_ONCE = 2**29


@dataclasses.dataclass(frozen=True)
class Defended:
    """A victim that trains on what a defence makes of the graph.

    Attributes:
        victim: a node classifier, or a function of a graph and a seed.
        defence: a function from a graph to a cleaner one with the same nodes.
    """

    victim: VictimSpec
    defence: Defence

    def __post_init__(self) -> None:
        require_defence(self.defence)

    def __call__(self, graph: Graph, seed: int) -> np.ndarray:
        return trained_scores(jax.random.key(seed)[None], graph, self)[0].T


@dataclasses.dataclass(frozen=True)
class Trained:
    """A victim that is already trained, and only predicts on each graph that it is given.

    Attributes:
        predict: a `TrainedClassifier`; or a function from a graph to `[nodes]` labels or
            `[nodes, classes]` scores, as a callback returns them.
    """

    predict: Any

    def __post_init__(self) -> None:
        require(
            hasattr(self.predict, "scores") or callable(self.predict),
            "at test time the model must be trained already: give the result of jaxpoison.fit, or "
            f"a function predict(graph), not {type(self.predict).__name__}",
        )

    def __call__(self, graph: Graph, seed: int) -> Any:
        if hasattr(self.predict, "scores"):
            return self.predict.scores(graph)
        return self.predict(blinded(graph))


def require_defence(defence: Any) -> None:
    require(
        callable(defence) and not isinstance(defence, type),
        f"a defence must be a function, or an object with __call__, of the data; not {defence!r}",
    )


def require_victim(name: str, victim: Any) -> None:
    require(
        not hasattr(victim, "scores"),
        f'{name} is trained already; give it to an attack with stage="test", and to evaluate as '
        "jaxpoison.Trained(model)",
    )
    require(
        not hasattr(victim, "init") or isinstance(victim, Model),
        f"give a Flax module as {name}=Classifier(module.init, module.apply)",
    )
    require(
        isinstance(victim, Model) or (callable(victim) and not isinstance(victim, type)),
        f"{name} must be a gcn.Config, a Classifier or a function of a graph and a seed, "
        f"not {victim!r}",
    )


def trained_scores(
    keys: Array, graph: Graph, victim: VictimSpec, shapes: Shapes | None = None
) -> np.ndarray:
    """`[seeds, classes, nodes]` scores, with the classes in the order of `graph.classes`."""
    if isinstance(victim, Defended):
        return _defended_scores(keys, graph, victim, shapes)
    if isinstance(victim, Model):
        require_room("training the victim", training_needs(graph, victim, len(keys)))
        task = victim.task(graph)
        batches = -(-len(keys) // (_at_once(graph, victim) * device_count()))
        task = shapes.fit(victim, task) if shapes else task
        places = np.resize(np.arange(len(keys)), (batches, -(-len(keys) // batches)))
        parts = [fit_logits(keys[some], task, victim) for some in places]
        scores = np.concatenate(parts)[: len(keys), :, : graph.num_nodes]
    elif isinstance(victim, Trained):
        scores = broadcast_from_leader(_read(victim(graph, 0), graph)[None].repeat(len(keys), 0))
    else:
        made = [_read(victim(blinded(graph), host_seed(key)), graph) for key in keys]
        scores = broadcast_from_leader(np.stack(made))
    if np.isnan(scores).any():
        raise FloatingPointError("the victim gives scores that are not numbers")
    return scores


def training_needs(graph: Graph, victim: VictimSpec, seeds: int) -> dict[str, float]:
    """Bytes, by what would shrink them. A callback's own needs are unknown."""
    needs = {"lower seeds": 8.0 * seeds * len(graph.classes) * graph.num_nodes}
    if isinstance(victim, Model):
        advice = "use a narrower model, or fewer features, classes or nodes"
        needs[advice] = 4 * victim.numbers(graph) * min(seeds, _at_once(graph, victim))
    return needs


def blinded(graph: Graph) -> Graph:
    """A copy for foreign code: training and validation labels count from 0, and others are -1."""
    known = np.concatenate([graph.idx_train, graph.idx_val])
    labels = np.full(graph.num_nodes, -1)
    labels[known] = graph.positions(known)
    # Neither the mark on the poison nor the order of the edges and their ends may give it away.
    edges = np.sort(graph.edges, axis=1)
    edges = edges[np.argsort(edges[:, 0].astype(np.int64) * graph.num_nodes + edges[:, 1])]
    bare = graph.replace(edges=edges, labels=labels, idx_injected=np.zeros(0, int), origin=None)
    return jax.tree.map(np.copy, bare)


def _at_once(graph: Graph, model: Model) -> int:
    return max(NUMBERS_AT_ONCE // model.numbers(graph), 1)


def _defended_scores(
    keys: Array, graph: Graph, defended: Defended, shapes: Shapes | None
) -> np.ndarray:
    cleaned = defended.defence(blinded(graph))
    require(
        isinstance(cleaned, Graph) and cleaned.num_nodes == graph.num_nodes,
        "a defence must return a Graph of the same nodes; to drop one, take its edges and label",
    )
    cleaned = cleaned.checked(blind=True)
    scores = trained_scores(keys, cleaned, defended.victim, shapes)
    # The defence may have removed the last label of a class.
    whole = np.full((len(keys), len(graph.classes), graph.num_nodes), scores.min() - 100)
    whole[:, cleaned.classes] = scores
    return whole


def _read(predictions: Any, graph: Graph) -> np.ndarray:
    """A callback's labels, probabilities or scores, as `[classes, nodes]` scores."""
    if hasattr(predictions, "detach"):
        predictions = predictions.detach().cpu()
    values, size, classes = np.asarray(predictions), graph.num_nodes, len(graph.classes)
    if values.shape == (size,) and np.isin(values, np.arange(classes)).all():
        return np.eye(classes, dtype=np.float32)[:, values.astype(int)]
    if values.ndim != 2 or len(values) != size or values.shape[1] < classes:
        raise InputError(
            f"the victim must return {size} labels from 0 to {classes - 1}, or [{size}, {classes}] "
            f"scores, not {values.dtype}{list(values.shape)}"
        )
    values = values[:, :classes].astype(np.float32)
    if values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=1e-3):
        values = np.log(values + 1e-6)
    return values.T
