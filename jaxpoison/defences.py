"""The built-in defences. `GNNGuard` and `MedianGCN` are victims; the others clean the data."""

from jaxpoison.graph.attention import GNNGuard
from jaxpoison.graph.defences import LowRank, Pruning, SuspectLabels
from jaxpoison.graph.median import MedianGCN
from jaxpoison.kg.defences import Bursts, Moderator

__all__ = ["Bursts", "GNNGuard", "LowRank", "MedianGCN", "Moderator", "Pruning", "SuspectLabels"]
