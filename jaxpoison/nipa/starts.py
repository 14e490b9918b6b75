"""Where episodes start: from no edge at all, or from half of a good poison.

The constants were chosen by the attacker's own objective on synthetic graphs, Cora-ML, Citeseer,
chameleon and Flickr.
"""

import numpy as np

from jaxpoison.graph.attacks.problem import InjectionProblem, Smoothing, Start
from jaxpoison.graph.attacks.selection import Finalist, younger_half
from jaxpoison.nipa.config import Config

# A victim that stops early acts like one with a larger penalty, and escapes a poison made for a
# small one. How much larger depends on the graph, so the judges choose. Fresh episodes take these
# multiples of the config's penalty in turn. The large ones fall on the mixes, so that each of the
# largest classes gets a usual one.
FIRST_PENALTIES = 1.7, 1.7, 2.2, 5.0, 1.4, 10.0, 1.4, 3.5
# Two classes give few starts, so there is room to try each of them at a large penalty too.
TWO_CLASS_PENALTIES = 1.7, 1.7, 4.0, 10.0, 1.2, 2.5, 4.0, 10.0
# A refining episode takes one of these multiples of its parent's penalty, within the limits.
PENALTY_STEPS, PENALTY_LIMITS = (1.0, 0.55, 1.0, 2.0), (0.35, 40.0)
# Multiples of the config's temperature, at its penalty, for fresh and for refining episodes.
FIRST_WARMTH, WARMTHS = 1.15, (1.15, 1.15, 1.55, 1.15)
# A larger poison can turn nodes that are further from the boundary, which a warmer softmax sees.
USUAL_RATIO, RATIO_POWER = 0.01, 0.25
UNLABELLED_WARMTH = 0.7  # without labels it turns mostly the nodes that it links to, at any ratio
# A wide victim often shrugs off a poison of one label, but seldom one of several. So these places
# among the starts go to a mix of so many of the largest classes.
MIXES = {1: 3, 3: 2, 5: 8}


def fresh_starts(
    rng: np.random.Generator, cfg: Config, problem: InjectionProblem, episodes: int
) -> Start:
    """One label on all nodes, each class in turn, with a few mixes among them."""
    budget, turns = problem.budget, np.arange(episodes)
    penalties = TWO_CLASS_PENALTIES if problem.task.num_classes == 2 else FIRST_PENALTIES
    smoothing = _smoothing(cfg, FIRST_WARMTH, np.resize(penalties, episodes))
    if cfg.one_label_starts and cfg.picks_labels:
        order = problem.labels_by_size()
        rows = list(np.asarray(problem.first_labels)[order])
        for place, count in MIXES.items() if budget.label_pool is None else ():
            mix = np.resize(order[:count], budget.nodes)
            if not any((mix == row).all() for row in rows):
                rows.insert(place, mix)
        return problem.fresh_starts(np.stack(rows)[turns % len(rows)], smoothing)
    if budget.label_pool is None:
        labels = rng.integers(problem.task.num_classes, size=(episodes, budget.nodes))
    else:
        labels = rng.permuted(np.tile(budget.label_pool, (episodes, 1)), axis=1)
    return problem.fresh_starts(labels, smoothing)


def refining_starts(
    rng: np.random.Generator,
    cfg: Config,
    problem: InjectionProblem,
    finalists: list[Finalist],
    episodes: int,
) -> Start:
    """The best finalists, at several penalties, without the older half of their edges."""
    best = sorted(finalists, key=lambda each: -each.merit)
    turns, edges = np.arange(episodes), problem.budget.edges
    parents = [best[turn // len(PENALTY_STEPS) % len(best)] for turn in turns]
    labels = np.stack([parent.plan.labels for parent in parents])
    penalties = np.array([parent.smoothing.penalty for parent in parents])
    penalties *= np.resize(PENALTY_STEPS, episodes) / float(problem.surrogate.penalty)
    smoothing = _smoothing(cfg, np.resize(WARMTHS, episodes), penalties.clip(*PENALTY_LIMITS))
    starts = problem.fresh_starts(labels, smoothing)
    for log, (plan, *_) in zip(starts.plan.edges, parents, strict=True):
        log[: edges // 2] = plan.edges[younger_half(rng, edges)]
    return starts


def _smoothing(cfg: Config, warmth: np.ndarray | float, penalty: np.ndarray) -> Smoothing:
    if not cfg.refine:
        return Smoothing(1, 1)
    usual = max(cfg.ratio / USUAL_RATIO, 1) ** RATIO_POWER if cfg.labelled else UNLABELLED_WARMTH
    # A larger penalty shrinks the scores, which a colder softmax makes up for.
    return Smoothing(usual * warmth / np.sqrt(penalty), penalty)
