"""How many episodes a run plays, and the memory that they take."""

import math
from typing import NamedTuple

from jaxpoison.graph.attacks.context import MOST_LONG_EPISODES, AttackContext
from jaxpoison.graph.models.base import Model
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.features import WIDTHS

# Learning needs a number of updates, not of episodes, and there is one update for each step.
# The counts are set by hand.
USUAL_UPDATES = 3200
FEWEST_ROUNDS, MOST_ROUNDS = 4, 40
# The most refining rounds, and how many in a row may fail to pay.
WHILE_LEARNING, WITHOUT_LEARNING = (5, 2), (2, 2)
FEATURES = max(WIDTHS) + 2  # numbers for each candidate


class Schedule(NamedTuple):
    """Rounds of one batch each."""

    fresh: int  # rounds of whole episodes
    refining: int  # the most that follow them, from half of a poison
    batch: int
    patience: int  # refining rounds in a row that may fail to pay


def schedule(cfg: Config, context: AttackContext, has_policy: bool, learns: bool) -> Schedule:
    """An agent without a policy needs many whole episodes; one with a policy mostly refines."""
    refines = cfg.refine and not callable(cfg.reward)
    most, patience = WHILE_LEARNING if learns and not context.budget.groups else WITHOUT_LEARNING
    if context.budget.groups:
        return Schedule(1, refines * most, min(context.batch, MOST_LONG_EPISODES), patience)
    batch = cfg.batch or context.batch
    if cfg.episodes is None:
        scratch = min(max(USUAL_UPDATES // context.budget.edges, FEWEST_ROUNDS), MOST_ROUNDS)
        return Schedule(1 if has_policy else scratch, refines * most, batch, patience)
    rounds = math.ceil(cfg.episodes / batch)
    if cfg.learning.learning_rate or cfg.batch is None:
        # A wide batch must not swallow all the episodes before the agent has learned.
        rounds = min(max(rounds, FEWEST_ROUNDS), cfg.episodes)
    refining = refines * (3 * rounds // 4 if has_policy else rounds // 4)
    return Schedule(rounds - refining, refining, math.ceil(cfg.episodes / rounds), rounds)


def search_needs(cfg: Config, context: AttackContext, plan: Schedule) -> dict[str, float]:
    """Bytes, by the setting that would shrink them."""
    graph, budget, learning = context.graph, context.budget, cfg.learning
    nodes, features = budget.real + budget.nodes, graph.features.shape[1]
    episode = len(graph.classes) * (24 * nodes + 8 * features) + (FEATURES + cfg.hidden) * nodes
    if budget.groups:
        needed = 8.0 * plan.batch * (episode + budget.pairs)
        return {"use fewer classes or nodes": needed}
    rounds, batch = plan.fresh + plan.refining, plan.batch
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
