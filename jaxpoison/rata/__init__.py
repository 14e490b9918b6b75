"""RATA: learn to add low-risk facts that sink, or raise, targets in a knowledge-graph model."""

from jaxpoison.hdqn.network import Policy
from jaxpoison.rata.config import Config
from jaxpoison.rata.environment import Environment
from jaxpoison.rata.network import Network
from jaxpoison.rata.training import History, Result, attack, train

__all__ = ["Config", "Environment", "History", "Network", "Policy", "Result", "attack", "train"]
