"""Where episodes start: from no edge at all, or from half of a good poison.

The constants were chosen by the attacker's own objective on Cora-ML, Citeseer and chameleon.
"""

import numpy as np

from jaxpoison.graph.attacks.problem import InjectionProblem, Smoothing, Start
from jaxpoison.graph.attacks.selection import Finalist
from jaxpoison.nipa.config import Config

# Multiples of the config's temperature and penalty. A victim that stops early acts like one with
# a larger penalty, and escapes a poison made for a small one. No one pair suits every graph, so
# the judges choose.
SMOOTHINGS = np.array([(0.88, 1.7), (1.15, 1.0), (1.2, 1.7), (0.7, 3.0)])
# A larger poison can turn nodes that are further from the boundary, which a warmer softmax sees.
USUAL_RATIO, RATIO_POWER = 0.01, 0.25
UNLABELLED_WARMTH = 0.7  # without labels it turns mostly the nodes that it links to, at any ratio
# A wide victim often shrugs off a poison of one label, but seldom one of several. So these places
# among the starts go to a mix of so many of the largest classes.
MIXES = {1: 3, 3: 2, 5: 8}
# How far, as a share of the episode, an edge's age is blurred before the older half is dropped.
AGE_NOISE = 0.15


def fresh_starts(
    rng: np.random.Generator, cfg: Config, problem: InjectionProblem, episodes: int
) -> Start:
    """One label on all nodes, each class in turn, with a few mixes among them."""
    budget, turns = problem.budget, np.arange(episodes)
    if cfg.one_label_starts and cfg.picks_labels:
        order = problem.labels_by_size()
        rows = list(np.asarray(problem.first_labels)[order])
        for place, count in MIXES.items() if budget.label_pool is None else ():
            mix = np.resize(order[:count], budget.nodes)
            if not any((mix == row).all() for row in rows):
                rows.insert(place, mix)
        laps, places = np.divmod(turns, len(rows))
        return problem.fresh_starts(np.stack(rows)[places], _smoothings(cfg, laps))
    if budget.label_pool is None:
        labels = rng.integers(problem.task.num_classes, size=(episodes, budget.nodes))
    else:
        labels = rng.permuted(np.tile(budget.label_pool, (episodes, 1)), axis=1)
    return problem.fresh_starts(labels, _smoothings(cfg, turns))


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
    best = sorted(finalists, key=lambda each: -each.merit)
    turns, edges = np.arange(episodes), problem.budget.edges
    parents = [best[turn // len(SMOOTHINGS) % len(best)].plan for turn in turns]
    labels = np.stack([plan.labels for plan in parents])
    starts = problem.fresh_starts(labels, _smoothings(cfg, turns))
    for log, plan in zip(starts.plan.edges, parents, strict=True):
        youngest = np.argsort(-rng.normal(np.arange(edges), AGE_NOISE * edges))[: edges // 2]
        log[: len(youngest)] = plan.edges[np.sort(youngest)]
    return starts


def _smoothings(cfg: Config, turns: np.ndarray) -> Smoothing:
    if not cfg.refine:
        return Smoothing(1, 1)
    temperature, penalty = SMOOTHINGS[turns % len(SMOOTHINGS)].T
    warmth = max(cfg.ratio / USUAL_RATIO, 1) ** RATIO_POWER if cfg.labelled else UNLABELLED_WARMTH
    return Smoothing(warmth * temperature, penalty)
