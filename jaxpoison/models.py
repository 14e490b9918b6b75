"""The built-in node classifiers. Each goes wherever a `victim` or a `model` does."""

from jaxpoison.graph.attention import GAT
from jaxpoison.graph.gcn import Config as GCN
from jaxpoison.graph.models import APPNP, MLP, SGC, GraphSAGE

__all__ = ["APPNP", "GAT", "GCN", "MLP", "SGC", "GraphSAGE"]
