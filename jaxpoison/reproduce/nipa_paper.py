"""The NIPA paper's tables and figures, and our ablations: their settings, cells and rows."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison import hdqn, nipa, registry
from jaxpoison._utils.cells import Values
from jaxpoison._utils.errors import require
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.evaluation import hits, majority_rate, predictions
from jaxpoison.graph.statistics import statistics
from jaxpoison.reproduce import published
from jaxpoison.reproduce.grid import Block, Paper, Part
from jaxpoison.reproduce.plots import NO_NUMBERS, Plot
from jaxpoison.reproduce.tables import spread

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
    "untrained": {"episodes": 64, "batch": 64, "learning": NO_LEARNING, "pretrained": False},
    "transferred": {},  # the shipped policy, without learning
    "from-scratch": {"pretrained": False},
    "no-refining": {"refine": False},
    "literal-features": {"features": "literal"},
    "sign-reward": {"reward": "sign"},
    "random-starts": {"one_label_starts": False},
    "one-finalist": {"finalists": 1},
    "small-minibatch": {"learning": hdqn.Config(minibatch=32)},
    "with-structure2vec": {"structure2vec": True, "learning": hdqn.Config(minibatch=32)},
    "with-label-encoder": {"label_encoder": True},
}

SMALL = ("cora_ml", "citeseer")
ALL = (*SMALL, "pubmed", "dblp")
SEEDS = (0, 1, 2, 3, 4)
METHODS = [name for name, it in registry.entries(registry.Attack, "graph").items() if it.in_paper]
ATTACKS: Block = {"setting": ["default", "paper"], "method": METHODS, "seed": SEEDS}
FIGURE: Block = {"data": SMALL, "ratio": [0.01, 0.02], **ATTACKS}
NIPA: Block = {"method": ["nipa"], "seed": SEEDS}
QUICK: Any = {"data": SMALL, "ratio": [0.01], "setting": ["default"]}
QUICK_FIGURE = QUICK | {"data": ["citeseer"], "method": ["nipa", "random", "preferential"]}
PANELS = ("data", "setting", "ratio")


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
        result: Any = nipa.attack(key, graph, cfg=cfg)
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


def _sizes(runs: list[Values]) -> Values:
    return {name: runs[0][name] for name in ("nodes", "edges", "classes")}


def _clean(runs: list[Values]) -> Values:
    return spread("accuracy", [run["clean"] for run in runs]) | _balanced(runs, "clean")


def _balanced(runs: list[Values], *victims: str) -> Values:
    """Cells of format 1 need not hold these."""
    names = [*(f"{victim}_balanced" for victim in victims), "majority_rate"]
    return {k: np.mean([run[k] for run in runs]) for k in names if all(k in run for run in runs)}


def _damage(runs: list[Values]) -> Values:
    return {
        "clean_accuracy": np.mean([run["clean"] for run in runs]),
        **spread("accuracy", [run["poisoned"] for run in runs]),
        **spread("points_lost", [100 * (run["clean"] - run["poisoned"]) for run in runs]),
        **_balanced(runs, "clean", "poisoned"),
    }


def _statistics(runs: list[Values]) -> Values:
    found = [run["statistics"] for run in runs]
    return {name: np.mean([each[name] for each in found]) for name in found[0]}


PARTS = {
    "table2": Part([{"data": ALL}], _sizes, published.sizes, QUICK),
    "table3": Part([{"data": ALL, "seed": SEEDS}], _clean, published.clean_accuracy, QUICK),
    "table4": Part(
        [{"data": ALL, **ATTACKS, "ratio": published.RATIOS}],
        _damage,
        published.damage,
        QUICK,
        Plot("NIPA, Table 4", ("data", "setting"), "ratio", "points_lost", lone_points=True),
    ),
    "table5": Part(
        [
            {"data": (*ALL, "cora")},
            {"data": ALL, "setting": ["default", "paper"], **NIPA, "ratio": published.RATIOS},
        ],
        _statistics,
        published.statistics,
        QUICK,
        reads="statistics",
    ),
    "figure3": Part(
        [FIGURE | {"degree": tuple(map(float, range(3, 11)))}],
        _damage,
        quick=QUICK_FIGURE | {"degree": [3.0, 10.0]},
        plot=Plot(f"NIPA, Figure 3 {NO_NUMBERS}", PANELS, "degree", "points_lost"),
    ),
    "figure4": Part(
        [FIGURE | {"removed": tuple(tenth / 10 for tenth in range(10))}],
        _damage,
        quick=QUICK_FIGURE | {"removed": [0.0, 0.9]},
        plot=Plot(f"NIPA, Figure 4 {NO_NUMBERS}", PANELS, "removed", "points_lost"),
    ),
    "ablation": Part(
        [{"data": SMALL, "ratio": [0.01], "setting": [*STEPS, "default"], **NIPA}],
        _damage,
        quick=QUICK | {"data": ["citeseer"], "setting": ["paper", "default"]},
        plot=Plot("From the paper to the default", ("data",), "setting", "points_lost"),
    ),
    "variants": Part([{"data": SMALL, "ratio": (0.01,), "setting": [*VARIANTS], **NIPA}], _damage),
}
PAPER = Paper("nipa", Graph, Cell, PARTS, config, measure, batch)
