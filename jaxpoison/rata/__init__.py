"""RATA: learn to add low-risk facts that sink, or raise, targets in a knowledge-graph model."""

from jaxpoison.rata.config import Config
from jaxpoison.rata.training import History, Policy, Result, attack, train

__all__ = ["Config", "History", "Policy", "Result", "attack", "train"]
