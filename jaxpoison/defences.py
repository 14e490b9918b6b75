"""The built-in defences. `GNNGuard` and `MedianGCN` are victims; the others clean the data."""

from jaxpoison.graph.defences.gnnguard import GNNGuard
from jaxpoison.graph.defences.low_rank import LowRank
from jaxpoison.graph.defences.median_gcn import MedianGCN
from jaxpoison.graph.defences.pruning import Pruning
from jaxpoison.graph.defences.suspect_labels import SuspectLabels
from jaxpoison.kg.defences.bursts import Bursts
from jaxpoison.kg.defences.moderator import Moderator

__all__ = ["Bursts", "GNNGuard", "LowRank", "MedianGCN", "Moderator", "Pruning", "SuspectLabels"]
