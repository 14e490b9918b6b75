"""Dropping edges between dissimilar nodes, as GCN-Jaccard does (Wu et al., 2019)."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from jaxpoison._utils.errors import require, require_choice
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.similarity import Measure, Similarity

# The audit sets thresholds by the share of the real edges that they cut, to suit any features.
SHARES_CUT = (0.05, 0.2, 0.4)


@dataclasses.dataclass(frozen=True)
class Pruning:
    """Drops each edge whose two ends have dissimilar features. Call it on a graph.

    Attributes:
        measure: "cosine" of the rows, or "jaccard" of which features are non-zero.
        threshold: the least similarity that an edge needs to stay.
    """

    adaptation: ClassVar[str] = "The attacker adds only edges that this defence keeps."

    measure: Measure = "jaccard"
    threshold: float = 0.01

    def __post_init__(self) -> None:
        require_choice(self, "measure", Measure)
        require(-1 <= self.threshold <= 1, f"threshold must be from -1 to 1: {self.threshold}")

    def __call__(self, graph: Graph) -> Graph:
        similarity = Similarity.among(graph, self.measure).along(graph.edges)
        return graph.replace(edges=graph.edges[similarity >= self.threshold])

    def adaptive_attack(self, search: Callable[..., Any], graph: Graph) -> Any:
        return search(evade=self).poison


def thresholds(graph: Graph, measure: Measure) -> list[float]:
    cuts = np.quantile(Similarity.among(graph, measure).along(graph.edges), SHARES_CUT)
    # In sparse features many real edges share nothing, and so do most random ones.
    return sorted({min(round(float(cut), 3), 1.0) or 0.001 for cut in cuts})


def jaccard_options(graph: Graph) -> list[Pruning]:
    return [Pruning("jaccard", cut) for cut in thresholds(graph, "jaccard")]


def cosine_options(graph: Graph) -> list[Pruning]:
    return [Pruning("cosine", cut) for cut in thresholds(graph, "cosine")]
