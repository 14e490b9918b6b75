"""The RATA paper's tables and figure, and our ablation."""

from typing import Any

import numpy as np

from jaxpoison._utils.cells import Values
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.reproduce import published, rata_cells
from jaxpoison.reproduce.grid import Block, Paper, Part
from jaxpoison.reproduce.plots import Plot
from jaxpoison.reproduce.rata_cells import SETTINGS, Cell
from jaxpoison.reproduce.tables import spread

SEEDS, PERCENTS = (0, 1, 2), (25.0, 50.0, 70.0, 80.0, 90.0, 100.0)
VICTIMS: Block = {"data": ("wn18", "fb15k"), "model": ["transe", "transr", "distmult"]}
QUICK: Any = {"percent": [80.0], "method": ["direct-add", "criage", "rata", "random-facts"]}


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
    plot = Plot(title, ("data", "model"), "method", "percent", "mrr_kept", lone_points=True)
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
        plot=Plot(
            "RATA, Figure 1 (the paper prints no numbers)",
            ("data", "risk"),
            "method",
            "percent",
            "hits_at_10",
        ),
    ),
    "ablation": Part([ABLATION], _damage),
}
PAPER = Paper(
    "rata", KnowledgeGraph, Cell, PARTS, rata_cells.config, rata_cells.measure, rata_cells.batch
)
