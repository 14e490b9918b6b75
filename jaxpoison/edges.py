"""Attacks that add and remove edges among real nodes. `attack` is `greedy`."""

from jaxpoison.flips import agent, search
from jaxpoison.flips import random as controls
from jaxpoison.flips.config import EdgeConfig as Config
from jaxpoison.flips.context import EdgeContext, flip_attack

__all__ = ["Config", "attack", "dice", "greedy", "random", "train"]

attack = greedy = flip_attack(EdgeContext, search.greedy)
train = flip_attack(EdgeContext, agent.train)
dice = flip_attack(EdgeContext, controls.dice)
random = flip_attack(EdgeContext, controls.random_edges)
