"""How many episodes a run plays, and how each of them starts."""

import math

import numpy as np

from jaxpoison.graph.arena import Arena, Setup
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import RANDOM_START

# Learning needs a number of updates, not of episodes, and there is one update for each step.
USUAL_UPDATES = 3200
FEWEST_ROUNDS, MOST_ROUNDS = 4, 40


def schedule(cfg: Config, setup: Setup) -> tuple[int, int]:
    """The number of batches, and their size."""
    batch = cfg.batch or setup.batch
    if cfg.episodes is None:
        return min(max(USUAL_UPDATES // setup.budget.edges, FEWEST_ROUNDS), MOST_ROUNDS), batch
    rounds = math.ceil(cfg.episodes / batch)
    if cfg.learning.learning_rate or cfg.batch is None:
        # A wide batch must not swallow all the episodes before the agent has learned.
        rounds = min(max(rounds, FEWEST_ROUNDS), cfg.episodes)
    return rounds, math.ceil(cfg.episodes / rounds)


def starts(cfg: Config, arena: Arena, episodes: int) -> np.ndarray:
    """Each episode's row of `Arena.first_labels`, or `RANDOM_START`."""
    if cfg.one_label_starts and cfg.picks_labels:
        return np.resize(arena.labels_by_size(), episodes)
    return np.full(episodes, RANDOM_START)
