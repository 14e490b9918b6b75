"""NIPA: node injection by hierarchical Q-learning (Sun et al., WWW 2020)."""

from jaxpoison.nipa.config import Config, Step
from jaxpoison.nipa.training import History, Result, attack, train, train_without_labels

__all__ = ["Config", "History", "Result", "Step", "attack", "train", "train_without_labels"]
