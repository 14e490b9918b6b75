"""Saved cells as a part's rows: one for each point of the grid, over whichever seeds it has."""

import functools
from typing import Any

import numpy as np

from jaxpoison._utils.cells import Values
from jaxpoison._utils.files import Writers
from jaxpoison.io.tables.sheets import write_sheet
from jaxpoison.reproduce.grid import Paper, Part

QUICK_LABEL = "\nQUICK GRID: shortened runs, which do not stand for the full ones"


def spread(name: str, values: Any) -> Values:
    """The mean over seeds, and their standard deviation."""
    return {name: np.mean(values), f"{name}_sd": np.std(values, ddof=1) if values[1:] else None}


def rows_of(part: Part, kind: Any, cells: dict[Any, Values], quick: bool) -> list[Values]:
    runs: dict[Any, list[Values]] = {cell: [] for cell in part.cells(kind, {"seed": [0]}, quick)}
    for cell, values in cells.items():
        if cell.quick == quick and part.reads in values and part.holds(cell):
            runs.setdefault(cell._replace(seed=0), []).append(values)
    order = [*dict.fromkeys(cell.data for cell in runs)]
    points = sorted(runs, key=lambda cell: order.index(cell.data))
    rows = [_row(part, cell, runs[cell]) for cell in points]
    fullest_first = sorted(rows, key=len, reverse=True)
    names = dict.fromkeys(name for row in fullest_first for name in row)
    return [{name: _rounded(row.get(name)) for name in names} for row in rows]


def writers(paper: Paper, cells: dict[Any, Values], quick: bool) -> Writers:
    """A table for every part, and a figure for those with something to show."""
    files: dict[str, Any] = {}
    for name, part in paper.parts.items():
        rows, stem = rows_of(part, paper.cell, cells, quick), file_stem(paper, name, quick)
        files[f"{stem}.csv"] = functools.partial(write_sheet, rows)
        if part.plot and any(row["seeds"] for row in rows):
            files[f"{stem}.png"] = functools.partial(part.plot.draw, rows, QUICK_LABEL * quick)
    return files


def file_stem(paper: Paper, part: str, quick: bool) -> str:
    return f"{paper.name}{'-quick' * quick}-{part}"


def _row(part: Part, cell: Any, runs: list[Values]) -> Values:
    row = {name: getattr(cell, name) for name in part.axes if name != "seed"}
    status = "not run" if not runs else "quick" if cell.quick else "measured"
    row |= {"status": status, "seeds": len(runs)} | (part.columns(runs) if runs else {})
    row |= {f"published_{name}": value for name, value in part.published(cell).items()}
    ran_on = sorted({f"{run['version']} on {run['device']}" for run in runs})
    return row | {"measured_with": "; ".join(ran_on)}


def _rounded(value: Any) -> Any:
    return round(float(value), 4) if isinstance(value, float | np.floating) else value
