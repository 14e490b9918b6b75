"""NIPA: node injection by hierarchical Q-learning (Sun et al., WWW 2020)."""

from jaxpoison.nipa.config import Config, Step
from jaxpoison.nipa.environment import Environment
from jaxpoison.nipa.network import Network
from jaxpoison.nipa.training import History, Result, attack, train, train_without_labels

__all__ = [
    "Config",
    "Environment",
    "History",
    "Network",
    "Result",
    "Step",
    "attack",
    "train",
    "train_without_labels",
]
