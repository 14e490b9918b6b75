"""Dropping edges between dissimilar nodes, as GCN-Jaccard does (Wu et al., 2019)."""

import dataclasses

from jaxpoison._utils.errors import require, require_choice
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.similarity import Measure, Similarity


@dataclasses.dataclass(frozen=True)
class Pruning:
    """Drops each edge whose two ends' features are less alike than `threshold`."""

    measure: Measure = "jaccard"
    threshold: float = 0.01

    def __post_init__(self) -> None:
        require_choice(self, "measure", Measure)
        require(-1 <= self.threshold <= 1, f"threshold must be from -1 to 1: {self.threshold}")

    def __call__(self, graph: Graph) -> Graph:
        similarity = Similarity.among(graph, self.measure).along(graph.edges)
        return graph.replace(edges=graph.edges[similarity >= self.threshold])
