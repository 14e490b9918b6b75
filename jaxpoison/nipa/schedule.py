"""How many episodes a run plays, how each starts, and the memory that they take."""

import math

import numpy as np

from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem
from jaxpoison.graph.models.base import Model
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import RANDOM_START

# Learning needs a number of updates, not of episodes, and there is one update for each step.
# The counts are set by hand.
USUAL_UPDATES = 3200
FEWEST_ROUNDS, MOST_ROUNDS = 4, 40
FEATURES = 14  # numbers for each candidate


def schedule(cfg: Config, context: AttackContext) -> tuple[int, int]:
    """The number of batches, and their size."""
    batch = cfg.batch or context.batch
    if cfg.episodes is None:
        return min(max(USUAL_UPDATES // context.budget.edges, FEWEST_ROUNDS), MOST_ROUNDS), batch
    rounds = math.ceil(cfg.episodes / batch)
    if cfg.learning.learning_rate or cfg.batch is None:
        # A wide batch must not swallow all the episodes before the agent has learned.
        rounds = min(max(rounds, FEWEST_ROUNDS), cfg.episodes)
    return rounds, math.ceil(cfg.episodes / rounds)


def starts(cfg: Config, problem: InjectionProblem, episodes: int) -> np.ndarray:
    """Each episode's row of `InjectionProblem.first_labels`, or `RANDOM_START`."""
    if cfg.one_label_starts and cfg.picks_labels:
        return np.resize(problem.labels_by_size(), episodes)
    return np.full(episodes, RANDOM_START)


def search_needs(cfg: Config, context: AttackContext) -> dict[str, float]:
    """Bytes, by the setting that would shrink them."""
    graph, budget, learning = context.graph, context.budget, cfg.learning
    nodes, features = budget.real + budget.nodes, graph.features.shape[1]
    episode = len(graph.classes) * (24 * nodes + 8 * features) + (FEATURES + cfg.hidden) * nodes
    if budget.groups:
        needed = 8.0 * context.long_episodes * (episode + budget.pairs)
        return {"use fewer classes or nodes": needed}
    rounds, batch = schedule(cfg, context)
    if cfg.surrogate != "linear" and isinstance(cfg.model, Model):
        episode += cfg.model.numbers(graph)
    candidates = min(3 * (learning.shortlist or nodes), nodes + 2 * budget.nodes)
    transition = candidates * (FEATURES if cfg.hints else 2) + 4 * budget.edges * cfg.structure2vec
    update = cfg.hidden * (2 * candidates + 8 * nodes * cfg.structure2vec) + transition
    numbers = {
        "lower batch": batch * episode,
        "lower episodes": 2 * rounds * batch * (2 * budget.edges + budget.nodes + 8),
        "lower learning.replay_capacity": 2 * learning.replay_capacity * transition,
        "lower learning.minibatch": learning.minibatch * update,
        "lower hidden": 6 * cfg.hidden * (cfg.hidden + features) * cfg.structure2vec,
    }
    return {advice: 4.0 * count for advice, count in numbers.items()}
