"""The NIPA paper's tables and figures, and our ablations."""

from typing import Any

import numpy as np

from jaxpoison import registry
from jaxpoison._utils.cells import Values
from jaxpoison.graph.data.graph import Graph
from jaxpoison.reproduce import nipa_cells, published
from jaxpoison.reproduce.grid import Block, Paper, Part
from jaxpoison.reproduce.nipa_cells import STEPS, VARIANTS, Cell
from jaxpoison.reproduce.plots import Plot
from jaxpoison.reproduce.published import RATIOS
from jaxpoison.reproduce.tables import spread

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
NO_NUMBERS = "(the paper prints no numbers)"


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
        [{"data": ALL, **ATTACKS, "ratio": RATIOS}],
        _damage,
        published.damage,
        QUICK,
        Plot(
            "NIPA, Table 4", ("data", "setting"), "method", "ratio", "points_lost", lone_points=True
        ),
    ),
    "table5": Part(
        [
            {"data": (*ALL, "cora")},
            {"data": ALL, "setting": ["default", "paper"], **NIPA, "ratio": RATIOS},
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
        plot=Plot(f"NIPA, Figure 3 {NO_NUMBERS}", PANELS, "method", "degree", "points_lost"),
    ),
    "figure4": Part(
        [FIGURE | {"removed": tuple(tenth / 10 for tenth in range(10))}],
        _damage,
        quick=QUICK_FIGURE | {"removed": [0.0, 0.9]},
        plot=Plot(f"NIPA, Figure 4 {NO_NUMBERS}", PANELS, "method", "removed", "points_lost"),
    ),
    "ablation": Part(
        [{"data": SMALL, "ratio": [0.01], "setting": [*STEPS, "default"], **NIPA}],
        _damage,
        quick=QUICK | {"data": ["citeseer"], "setting": ["paper", "default"]},
        plot=Plot("From the paper to the default", ("data",), "method", "setting", "points_lost"),
    ),
    "variants": Part([{"data": SMALL, "ratio": (0.01,), "setting": [*VARIANTS], **NIPA}], _damage),
}
PAPER = Paper("nipa", Graph, Cell, PARTS, nipa_cells.config, nipa_cells.measure, nipa_cells.batch)
