"""The RATA paper's tables and figure, and our ablation: their settings, cells and rows."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison import baselines, kg, rata, registry
from jaxpoison._utils.cells import Values
from jaxpoison.kg.attacks.budget import EMPTY_POISON
from jaxpoison.reproduce import published
from jaxpoison.reproduce.grid import Block, Paper, Part
from jaxpoison.reproduce.plots import NO_NUMBERS, Plot
from jaxpoison.reproduce.tables import spread

VICTIMS_A_SEED = 2
SHORTENED: dict[str, Any] = {"targets": 20, "episodes": 12, "training": kg.Training(epochs=3)}
SETTINGS = {
    "default": rata.Config(),
    "paper": rata.Config.paper(),
    "untrained": rata.Config(learning=rata.Config().learning.replace(learning_rate=0.0)),
    "transferred": rata.Config(),
}

SEEDS, PERCENTS = (0, 1, 2), (25.0, 50.0, 70.0, 80.0, 90.0, 100.0)
VICTIMS: Block = {"data": ("wn18", "fb15k"), "model": ["transe", "transr", "distmult"]}
QUICK: Any = {"percent": [80.0], "method": ["direct-add", "criage", "rata", "random-facts"]}


class Cell(NamedTuple):
    data: str
    model: str
    method: str
    percent: float | None = None
    setting: str = "default"
    plausibility: str = "high"
    risk: str = "sum"
    seed: int = 0
    quick: bool = False


def config(cell: Cell) -> rata.Config:
    choices: dict[str, Any] = {k: getattr(cell, k) for k in ("model", "plausibility", "risk")}
    choices["budget"] = None if cell.percent is None else f"{cell.percent}%"
    choices |= SHORTENED if cell.quick else {}
    return dataclasses.replace(SETTINGS[cell.setting], **choices)


def measure(cell: Cell, graph: kg.KnowledgeGraph, checkpoint: Path) -> Values:
    """The cells of a batch share their clean models, through `checkpoint`."""
    key = jax.random.key(cell.seed)
    entry = registry.get(registry.Attack, cell.method)
    attack = _transferred if cell.setting == "transferred" else entry.load()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", EMPTY_POISON)
        result = attack(key, graph, config(cell), checkpoint=checkpoint)
    found = kg.evaluate(key, graph, result.poison, VICTIMS_A_SEED, checkpoint=checkpoint)
    drops = (found.clean.scores - found.poisoned.scores).mean(axis=0).astype(float)
    return {
        "facts": len(result.poison.facts) / len(drops),
        "spent": result.spent.mean(),
        "clean": {name: effect.clean for name, effect in found.effects.items()},
        "poisoned": {name: effect.poisoned for name, effect in found.effects.items()},
        "drops": drops.round(2).tolist(),
        "loops": np.flatnonzero(np.equal(*result.poison.targets[:, ::2].T)).tolist(),
    }


def batch(cell: Cell) -> tuple:
    return cell.seed, cell.data, cell.model


def _transferred(key: jax.Array, graph: Any, cfg: rata.Config, checkpoint: Path) -> rata.Result:
    """One greedy episode for each target, by a policy from targets that share no entity with it."""
    drawn = baselines.direct_add(key, graph, cfg, checkpoint=checkpoint)
    victim, targets = drawn.victim, drawn.poison.targets
    others = graph.test[~np.isin(graph.test[:, ::2], targets[:, ::2]).any(axis=1)]
    others = others[~graph.in_training(others)]
    best = others[np.argsort(-victim.score(others))[: len(targets)]]
    elsewhere = dataclasses.replace(cfg, targets=best)
    trained = rata.train(key, graph, elsewhere, victim=victim, checkpoint=checkpoint)
    return rata.attack(key, graph, trained.policy, cfg, victim=victim, stand_in=trained.stand_in)


def _damage(runs: list[Values]) -> Values:
    drops = np.concatenate([run["drops"] for run in runs])
    unlooped = np.concatenate([np.delete(run["drops"], run["loops"]) for run in runs])
    row = {name: np.mean([run[name] for run in runs]) for name in ("facts", "spent")}
    row |= spread("score_drop", [np.mean(run["drops"]) for run in runs])
    row["score_drop_se"] = drops.std(ddof=1) / np.sqrt(len(drops)) if len(drops) > 1 else None
    row["score_drop_without_loops"] = unlooped.mean() if len(unlooped) else None
    for metric in runs[0]["clean"]:
        name = metric.removeprefix("filtered_")
        row[f"clean_{name}"] = np.mean([run["clean"][metric] for run in runs])
        row[name] = np.mean([run["poisoned"][metric] for run in runs])
    return row | {"mrr_kept": row["mrr"] / row["clean_mrr"]}


def _table(title: str, plausibility: str, quick: Any) -> Part:
    common = VICTIMS | {"plausibility": [plausibility], "seed": SEEDS}
    blocks = [
        common | {"method": ["direct-add"]},
        common | {"method": ["criage"], "model": ["distmult"]},
        common | {"method": ["rata", "random-facts", "greedy-facts"], "percent": PERCENTS},
    ]
    plot = Plot(title, ("data", "model"), "percent", "mrr_kept", lone_points=True)
    return Part(blocks, _damage, published.ranks, quick, plot)


FIGURE: Block = {
    "data": ("wn18",),
    "model": ["distmult"],
    "risk": ["sum", "max"],
    "method": ["direct-add", "criage", "rata", "random-facts"],
    "percent": PERCENTS,
    "seed": SEEDS,
}
ABLATION = VICTIMS | {"method": ["rata"], "percent": (50.0,), "setting": [*SETTINGS], "seed": SEEDS}
PARTS = {
    "table1": _table("RATA, Table I: highly plausible targets", "high", QUICK),
    "table2": _table("RATA, Table II: implausible targets", "low", QUICK | {"data": ["wn18"]}),
    "figure1": Part(
        [FIGURE],
        _damage,
        quick={"percent": [25.0, 80.0], "method": ["direct-add", "criage", "rata"]},
        plot=Plot(f"RATA, Figure 1 {NO_NUMBERS}", ("data", "risk"), "percent", "hits_at_10"),
    ),
    "ablation": Part([ABLATION], _damage),
}
PAPER = Paper("rata", kg.KnowledgeGraph, Cell, PARTS, config, measure, batch)
