"""The built-in defences for graphs, with the settings that an audit tunes among."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxpoison.audit.backend import TunedDefence
from jaxpoison.audit.graph_attacks import AGAINST_LABELS
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.similarity import Measure, Similarity
from jaxpoison.graph.defences.gnnguard import GNNGuard
from jaxpoison.graph.defences.low_rank import LowRank
from jaxpoison.graph.defences.median_gcn import MedianGCN
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.defences.suspect_labels import SuspectLabels
from jaxpoison.graph.models.base import Model

# Thresholds are set by the share of the real edges that they cut, so that they suit any features.
SHARES_CUT = (0.05, 0.2, 0.4)


def _thresholds(graph: Graph, measure: Measure) -> list[float]:
    similarity = Similarity.among(graph, measure).along(graph.edges)
    cuts = np.quantile(similarity, SHARES_CUT)
    # In sparse features many real edges share nothing, and so do most random ones.
    return sorted({min(round(float(cut), 3), 1.0) or 0.001 for cut in cuts})


BUILT_IN: dict[str, Callable[[Graph], list[Any]]] = {
    "jaccard": lambda graph: [Pruning("jaccard", cut) for cut in _thresholds(graph, "jaccard")],
    "cosine": lambda graph: [Pruning("cosine", cut) for cut in _thresholds(graph, "cosine")],
    "low-rank": lambda graph: [LowRank(min(max(graph.num_nodes // n, 2), 256)) for n in (40, 12)],
    "suspect-labels": lambda graph: [SuspectLabels(share) for share in (0.2, 0.5, 0.8)],
    "gnnguard": lambda graph: [
        GNNGuard(threshold=max(t, 0)) for t in _thresholds(graph, "cosine")[:2]
    ],
    "median": lambda graph: [MedianGCN()],
}


def guard_of(name: str, defence: Any) -> tuple[TunedDefence, Pruning | None]:
    """The guard, and the pruning that an attacker can have in its loop."""
    attack = f"nipa-vs-{name}"
    if isinstance(defence, Pruning):
        how = "in the loop: the agent places only edges that it keeps, and trains behind it"
        return TunedDefence(name, defence, attack, how), defence
    if isinstance(defence, GNNGuard):
        how = "nearest: the agent has its first layer's cut in the loop, but not its weights"
        return TunedDefence(name, defence, attack, how, True), Pruning("cosine", defence.threshold)
    if isinstance(defence, SuspectLabels):
        how = "nearest: the agent misleads the filter's model, then takes labels that it accepts"
        return TunedDefence(name, defence, AGAINST_LABELS, how), None
    return TunedDefence(name, defence, is_victim=isinstance(defence, Model)), None
