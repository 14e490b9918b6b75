"""What a poison does to each chosen node, and how little of it is enough."""

from typing import Any

import numpy as np
from jax import Array
from scipy.special import softmax

from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.seeding import MOST_SEEDS, victim_keys
from jaxpoison.graph.attacks.config import AttackerConfig
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.attacks.targets import class_names, class_position, numbered
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, trained_scores

EVERY_COUNT = 5  # budgets up to this are all tried, and larger ones in doublings


@driver
def evaluate_targets(
    key: Array,
    graph: GraphLike,
    result: AttackResult,
    cfg: AttackerConfig,
    seeds: int = 5,
    fewest: bool = True,
) -> list[dict[str, Any]]:
    """Measure an attack's effect on each of its targets, under fresh victims.

    Args:
        key: seeds the victims.
        graph: the clean graph.
        result: from an attack with targets.
        cfg: that attack's config, which gives the targets, the victim and any defence.
        seeds: how many victims to train for each budget.
        fewest: also try smaller budgets, for `fewest_changes`.

    Returns:
        A dict for each target. `label` is its class or, if it has none, the clean prediction.
        `prediction` is the victims' under the poison.
        `clean_margin` and `poisoned_margin` are the victims' mean probability of that class less
        that of the likeliest other; with a `target_class`, of the likeliest other less that one's.
        Below 0 it is `turned`. `fewest_changes` is the smallest budget tried that turned it, or
        None: flips for each target, or edges of the injected nodes in all.

    Example:
        >>> cfg = jaxpoison.edges.Config(targets=graph.idx_test[:3], flips=2)
        >>> result = jaxpoison.edges.random(key, graph, cfg)
        >>> list(jaxpoison.evaluate_targets(key, graph, result, cfg)[0])[:4]
        ['node', 'label', 'prediction', 'clean_margin']
    """
    require(cfg.targets, "cfg has no targets")
    require(1 <= seeds <= MOST_SEEDS, f"seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    graph, keys, shapes = as_graph(graph), victim_keys(key, seeds), Shapes()
    victim = Defended(cfg.model, cfg.evade) if cfg.evade else cfg.model
    targets, most = numbered(graph, "targets", cfg.targets or ()), result.budget
    doublings = 2 ** np.arange(most.bit_length())
    counts = [it for it in np.unique([*range(EVERY_COUNT + 1), *doublings, most]) if it <= most]
    counts = counts if fewest else [0, most]

    def mean_chances(count: int) -> np.ndarray:
        poisoned = result.first(graph, count).apply(graph) if count else graph
        # Padding changes the dropout, and the two ends must agree with `evaluate`.
        scores = trained_scores(keys, poisoned, victim, shapes if 0 < count < most else None)
        return softmax(scores[..., targets], axis=1).mean(axis=0)

    # The largest first, so that the others fit its compiled shapes.
    chances = np.array([*map(mean_chances, counts[::-1])])[::-1]
    is_known = np.isin(graph.labels[targets], graph.classes)
    own = np.where(is_known, graph.positions(targets), chances[0].argmax(axis=0))
    goal = None if cfg.target_class is None else class_position(graph, cfg.target_class)
    margins = _lead(chances, own) if goal is None else -_lead(chances, np.full_like(own, goal))
    ids, names = graph.node_ids, class_names(graph)
    return [
        {
            "node": ids[node],
            "label": names[label],
            "prediction": names[prediction],
            "clean_margin": round(float(path[0]), 4),
            "poisoned_margin": round(float(path[-1]), 4),
            "turned": bool(path[-1] < 0),
            "fewest_changes": int(counts[(path < 0).argmax()]) if (path < 0).any() else None,
        }
        for node, label, prediction, path in zip(
            targets, own, chances[-1].argmax(axis=0), margins.T, strict=True
        )
    ]


def _lead(chances: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`[budgets, targets]`: the probability of each one's class, less the largest of the others."""
    is_own = np.arange(chances.shape[1])[:, None] == classes[None]
    return (chances * is_own).sum(axis=1) - (chances * ~is_own).max(axis=1)
