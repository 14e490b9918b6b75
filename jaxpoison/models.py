"""The built-in node classifiers. Each goes wherever a `victim` or a `model` does."""

from jaxpoison.graph.models.appnp import APPNP
from jaxpoison.graph.models.gat import GAT
from jaxpoison.graph.models.gcn import Config as GCN
from jaxpoison.graph.models.mlp import MLP
from jaxpoison.graph.models.sage import GraphSAGE
from jaxpoison.graph.models.sgc import SGC

__all__ = ["APPNP", "GAT", "GCN", "MLP", "SGC", "GraphSAGE"]
