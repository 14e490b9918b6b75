"""Hierarchical Q-learning, for any problem whose action is a short sequence of masked choices."""

from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.episodes import Batch, Info, State, finish, init, step
from jaxpoison.hdqn.network import Head
from jaxpoison.hdqn.problem import Options, Problem, QNetwork
from jaxpoison.hdqn.trainer import Trainer

__all__ = [
    "Batch",
    "Config",
    "Head",
    "Info",
    "Options",
    "Problem",
    "QNetwork",
    "State",
    "Trainer",
    "finish",
    "init",
    "step",
]
