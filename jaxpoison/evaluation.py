"""One way to evaluate any poison."""

from typing import Any

from jax import Array

from jaxpoison import kg
from jaxpoison.graph import evaluation


def evaluate(key: Array, graph: Any, poison: Any, *args: Any, **settings: Any) -> Any:
    """Train victims from scratch with and without a poison, on paired seeds.

    It runs on the host, so it cannot be traced.

    Args:
        key: seeds the victims, apart from any attack that was given the same key.
        graph: the clean graph or knowledge graph.
        poison: any `Perturbation`, or simply the edited data.
        args, settings: for a graph, `seeds=5`, `victim=models.GCN()` and `defence=None`. The
            victim is a built-in model, a `Classifier` or a callback, and the defence maps a graph
            to a graph. For a knowledge graph, those of `kg.evaluate`.

    Returns:
        An `Evaluation` or a `kg.Evaluation`. Either has `effects` with 95% intervals, and prints
        as a table.

    Example:
        >>> thinned = graph.replace(edges=graph.edges[::4])
        >>> found = jaxpoison.evaluate(key, graph, thinned)
        >>> found.points_lost > 0, list(found.effects)
        (True, ['accuracy', 'balanced_accuracy'])
    """
    judge: Any = kg.evaluate if isinstance(graph, kg.KnowledgeGraph) else evaluation.evaluate
    return judge(key, graph, poison, *args, **settings)
