"""One way to judge any poison."""

from typing import Any

from jax import Array

from jaxpoison import kg
from jaxpoison.graph import evaluation as graph_evaluation


def evaluate(key: Array, graph: Any, poison: Any, *args: Any, **settings: Any) -> Any:
    """Train victims from scratch with and without `poison`, on paired seeds.

    A graph takes `seeds`, `victim` and `defence`, and gives an `Evaluation`. A knowledge
    graph takes the settings of `kg.evaluate`, and gives a `kg.Evaluation`.
    """
    judge: Any = kg.evaluate if isinstance(graph, kg.KnowledgeGraph) else graph_evaluation.evaluate
    return judge(key, graph, poison, *args, **settings)
