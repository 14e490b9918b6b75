"""Where episodes start: from no edge at all, or from half of a good poison.

The constants were chosen by the attacker's own objective on Cora-ML, Citeseer and chameleon.
"""

import numpy as np

from jaxpoison.graph.attacks.problem import InjectionProblem, Start
from jaxpoison.graph.attacks.selection import Finalist
from jaxpoison.nipa.config import Config

# Multiples of `Config.temperature`. No one value suits every graph, so the judges choose.
TEMPERATURES = np.array([1.4, 0.85])
# A larger poison can turn nodes that are further from the boundary, which a warmer softmax sees.
USUAL_RATIO, RATIO_POWER = 0.01, 0.25
PLACE_OF_PAIR = 2
# How far, as a share of the episode, an edge's age is blurred before the older half is dropped.
AGE_NOISE = 0.15


def fresh_starts(
    rng: np.random.Generator, cfg: Config, problem: InjectionProblem, episodes: int
) -> Start:
    """One label on all nodes, each class in turn, with the two largest mixed among them."""
    budget, turns = problem.budget, np.arange(episodes)
    if cfg.one_label_starts and cfg.picks_labels:
        rows = np.asarray(problem.first_labels)[problem.labels_by_size()]
        if budget.label_pool is None:
            # A wide victim often shrugs off a poison of one label, but seldom one of two.
            pair = np.where(np.arange(budget.nodes) % 3, rows[0], rows[1])
            rows = np.insert(rows, PLACE_OF_PAIR, pair, axis=0)
        laps, places = np.divmod(turns, len(rows))
        return problem.fresh_starts(rows[places], _temperatures(cfg, laps + places))
    if budget.label_pool is None:
        labels = rng.integers(problem.task.num_classes, size=(episodes, budget.nodes))
    else:
        labels = rng.permuted(np.tile(budget.label_pool, (episodes, 1)), axis=1)
    return problem.fresh_starts(labels, _temperatures(cfg, turns))


def refining_starts(
    rng: np.random.Generator,
    cfg: Config,
    problem: InjectionProblem,
    finalists: list[Finalist],
    episodes: int,
) -> Start:
    """The best finalists, at each temperature, without the older half of their edges.

    Those were placed without knowing of the later ones, so they are the likeliest to be improved.
    """
    best = sorted(finalists, key=lambda each: -each.merit)[: max(episodes // 2 - 1, 1)]
    turns, edges = np.arange(episodes), problem.budget.edges
    parents = [best[turn // len(TEMPERATURES) % len(best)].plan for turn in turns]
    labels = np.stack([plan.labels for plan in parents])
    starts = problem.fresh_starts(labels, _temperatures(cfg, turns))
    for log, plan in zip(starts.plan.edges, parents, strict=True):
        youngest = np.argsort(-rng.normal(np.arange(edges), AGE_NOISE * edges))[: edges // 2]
        log[: len(youngest)] = plan.edges[np.sort(youngest)]
    return starts


def _temperatures(cfg: Config, turns: np.ndarray) -> np.ndarray | float:
    if not cfg.refine:
        return cfg.temperature
    warmth = max(cfg.ratio / USUAL_RATIO, 1) ** RATIO_POWER
    return cfg.temperature * warmth * TEMPERATURES.take(turns, mode="wrap")
