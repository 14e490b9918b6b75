"""A user's JAX or Flax node classifier, as a model that the package can train."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models.base import Model, Passes
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.edge_weights import with_edge_weights

# A guess, since the model's insides are unknown.
NUMBERS_FOR_A_NODE_OR_EDGE = 128


@dataclasses.dataclass(frozen=True, init=False)
class Classifier(Model):
    """Your own node classifier, from pure functions such as a Flax module's `init` and `apply`.

    They take a `jraph.GraphsTuple` whose `nodes` are the dense features, unscaled. It has both
    directions of every edge and no self-loops. During a search it also has one padding node, which
    owns the unused edges. The classifier has the `task`, `init`, `fit` and `apply` of any model.

    Args:
        init: `(key, graph) -> params`.
        apply: `(params, graph) -> [nodes, classes]` scores, in the order of `Graph.classes`.
        apply_in_training: `(params, graph, key)`, if it differs, as with dropout. It may return
            `(scores, state)` as Flax does with `mutable=`; `state` then updates `params`.
        **settings: `learning_rate`, `weight_decay` and `epochs`.

    Attributes:
        init_fn: the `init` that was given.
        apply_fn: the `apply` that was given.
        apply_in_training: as given.
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.

    Example:
        >>> linear = jaxpoison.Classifier(
        ...     lambda key, g: jax.numpy.zeros((g.nodes.shape[1], 3)),
        ...     lambda weights, g: g.nodes @ weights,
        ... )
        >>> jaxpoison.fit(key, graph, linear).scores(graph).shape
        (300, 3)
    """

    ignores_padding: ClassVar[bool] = False

    init_fn: Callable[[Array, jraph.GraphsTuple], Any]
    apply_fn: Callable[[Any, jraph.GraphsTuple], Any]
    apply_in_training: Callable[[Any, jraph.GraphsTuple, Array], Any] | None

    def __init__(
        self, init: Any = None, apply: Any = None, apply_in_training: Any = None, **settings: Any
    ) -> None:
        # `init` and `apply` also name methods, so their fields, which `replace` passes, differ.
        for name, given in {"init_fn": init, "apply_fn": apply}.items():
            vars(self)[name] = function = given or settings.get(name)
            require(callable(function), "init and apply must be functions")
        vars(self)["apply_in_training"] = apply_in_training
        super().__init__(**{k: v for k, v in settings.items() if k not in vars(self)})

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        rows = graph.features.to_scipy().astype(np.float32).toarray()
        extras = {"Classifier": (jnp.asarray(rows), jnp.asarray(graph.edges))}
        return Task.of(graph, scaling).replace(extras=extras)

    def init(self, key: Array, task: Task) -> Any:
        return self.init_fn(key, _as_jraph(task))

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        graph, state = _as_jraph(task), None
        if task.edits.weights is None:
            noisy = clean = self.apply_fn(params, graph)
        else:
            shared = len(graph.senders) // 2 - len(task.edits.weights)
            weights = jnp.tile(jnp.pad(task.edits.weights, (shared, 0), constant_values=1), 2)
            apply = functools.partial(self.apply_fn, params, graph)
            noisy = clean = with_edge_weights(apply, weights, len(graph.nodes))
        if self.apply_in_training:
            noisy = self.apply_in_training(params, graph, key)
            if type(noisy) is tuple:
                noisy, state = noisy
        return Passes(_scores(noisy, graph, task), _scores(clean, graph, task), state)

    def numbers(self, graph: Graph) -> int:
        nodes, features = graph.features.shape
        return nodes * features + NUMBERS_FOR_A_NODE_OR_EDGE * (nodes + 2 * graph.num_edges)


def _as_jraph(task: Task) -> jraph.GraphsTuple:
    rows, edges = task.extra("Classifier")
    if len(task.edits.edges):
        # Unused slots of the log name the node after the last.
        rows, edges = jnp.pad(rows, ((0, 1), (0, 0))), jnp.concatenate([edges, task.edits.edges])
    senders, receivers = jnp.concatenate([edges, edges[:, ::-1]]).T
    sizes = jnp.array([len(rows)]), jnp.array([len(senders)])
    return jraph.GraphsTuple(rows, None, receivers, senders, None, *sizes)


def _scores(output: Any, graph: jraph.GraphsTuple, task: Task) -> Array:
    scores = output.nodes if isinstance(output, jraph.GraphsTuple) else output
    shape, classes = list(getattr(scores, "shape", ())), task.num_classes
    require(
        len(shape) == 2 and shape[0] == len(graph.nodes) and shape[1] >= classes,
        f"the classifier must give [{len(graph.nodes)}, {classes}] scores, one for each node and "
        f"class, not {shape or type(scores).__name__}",
    )
    return scores[: len(task.edits.degree), :classes].T
