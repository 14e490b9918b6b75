"""NIPA: node injection by hierarchical Q-learning (Sun et al., WWW 2020)."""

from jaxpoison.nipa.config import Config
from jaxpoison.nipa.training import History, Result, train, train_without_labels

__all__ = ["Config", "History", "Result", "train", "train_without_labels"]
