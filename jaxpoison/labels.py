"""Attacks that flip training labels. `attack` is `greedy`."""

from jaxpoison.flips import agent, search
from jaxpoison.flips.config import LabelConfig as Config
from jaxpoison.flips.context import LabelContext, flip_attack
from jaxpoison.flips.random import random_labels

__all__ = ["Config", "attack", "greedy", "random", "train"]

attack = greedy = flip_attack(LabelContext, search.greedy)
train = flip_attack(LabelContext, agent.train)
random = flip_attack(LabelContext, random_labels)
