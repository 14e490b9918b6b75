"""One run of one attack on one split, and the settings that a run can have."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison import datasets, hdqn, nipa, registry
from jaxpoison._utils.cells import Values
from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.evaluation import hits, majority_rate, predictions
from jaxpoison.graph.statistics import statistics

QUICK_EPISODES = 48
# From the paper's settings towards ours: each step also keeps those before it.
STEPS = {
    "paper": (),
    "1-surrogate": ("surrogate",),
    "2-episodes": ("episodes", "batch"),
    "3-features": ("features", "degree_cap"),
    "4-reward": ("reward", "objective"),
    "5-inputs": ("hints", "structure2vec", "label_encoder"),
}
# With learning off, the order of episodes is immaterial, so they all run at once.
NO_LEARNING = hdqn.Config(learning_rate=0.0, epsilon_start=0.05, epsilon_end=0.05)
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "untrained": {"episodes": 64, "batch": 64, "learning": NO_LEARNING},
    "transferred": {},
    "literal-features": {"features": "literal"},
    "sign-reward": {"reward": "sign"},
    "random-starts": {"one_label_starts": False},
    "one-finalist": {"finalists": 1},
    "small-minibatch": {"learning": hdqn.Config(minibatch=32)},
    "with-structure2vec": {"structure2vec": True, "learning": hdqn.Config(minibatch=32)},
    "with-label-encoder": {"label_encoder": True},
}


class Cell(NamedTuple):
    data: str
    method: str = "clean"
    setting: str = "default"
    ratio: float | None = None
    degree: float | None = None
    removed: float = 0.0
    seed: int = 0
    quick: bool = False


def config(cell: Cell) -> nipa.Config:
    require(0 <= cell.removed < 1, f"the share of edges removed must be in [0, 1): {cell.removed}")
    if cell.setting in VARIANTS:
        cfg = nipa.Config(**VARIANTS[cell.setting])
    else:
        taken = [*STEPS.values()][: [*STEPS].index(cell.setting) + 1]
        cfg = nipa.Config.paper(**{k: getattr(nipa.Config(), k) for step in taken for k in step})
    if cell.quick:
        cfg = dataclasses.replace(cfg, episodes=1 if cfg.batch == 1 else QUICK_EPISODES)
    ratio = cfg.ratio if cell.ratio is None else cell.ratio
    return dataclasses.replace(cfg, ratio=ratio, mean_degree=cell.degree)


def measure(cell: Cell, graph: Graph, checkpoint: Path) -> Values:
    key, cfg = jax.random.key(cell.seed), config(cell)
    if cell.removed:
        # The budget stays that of the whole graph, so that only the sparsity varies.
        cfg = dataclasses.replace(cfg, mean_degree=2 * graph.num_edges / graph.num_nodes)
        graph = thinned(graph, cell.removed, cell.seed)
    labels = graph.labels[graph.idx_test]

    def scores(name: str, data: Graph) -> Values:
        plain, balanced = hits(predictions(key, data), labels).mean(axis=(0, 2))
        return {name: plain, f"{name}_balanced": balanced}

    values = scores("clean", graph) | {"majority_rate": majority_rate(labels)}
    if cell.method == "clean":
        sizes = {"nodes": graph.num_nodes, "edges": graph.num_edges, "classes": len(graph.classes)}
        return values | sizes | {"statistics": vars(statistics(graph))}
    if cell.setting == "transferred":
        result: Any = nipa.attack(key, graph, _foreign_policy(cfg.episodes), cfg)
    else:
        entry = registry.get(registry.Attack, cell.method)
        cfg = dataclasses.replace(cfg, **entry.settings)
        result = entry.load()(key, graph, cfg, checkpoint=checkpoint)
    poisoned = result.poison.apply(graph)
    values |= scores("poisoned", poisoned)
    return values | ({"statistics": vars(statistics(poisoned))} if cell.method == "nipa" else {})


def batch(cell: Cell) -> tuple:
    is_slow = cell.setting == "paper" and bool(registry.get(registry.Attack, cell.method).replay)
    return is_slow, cell.removed, cell.degree or 0, cell.ratio or 0, cell.data


def thinned(graph: Graph, share: float, seed: int) -> Graph:
    """Without a random `share` of its edges. For one seed, the shares are nested."""
    order = np.random.default_rng(seed).permutation(graph.num_edges)
    kept = np.sort(order[round(share * graph.num_edges) :])
    return graph.replace(edges=graph.edges[kept], origin=None)


@functools.cache
def _foreign_policy(episodes: int | None) -> Any:
    """Trained once, on the built-in synthetic graph."""
    cfg = nipa.Config(episodes=episodes)
    return nipa.train(jax.random.key(0), datasets.synthetic(), cfg).policy
