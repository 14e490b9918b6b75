"""An audit as one HTML page, with the geometry of its charts. Jinja escapes every name."""

import math
from collections.abc import Sequence
from typing import Any

import jinja2

from jaxpoison.audit.backend import RANDOM, Row
from jaxpoison.audit.losses import worse

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxpoison.audit.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
WIDTH, HEIGHT = 440, 280
LEFT, RIGHT, TOP, BOTTOM = 44, 20, 12, 44


def render(audit: Any) -> str:
    tables = audit.tables
    damage, matrix = ([r | worse(r)._asdict() for r in tables[k]] for k in ("damage", "matrix"))
    attacks = [*dict.fromkeys(row["attack"] for row in damage)]
    return _TEMPLATES.get_template("report.html").render(
        **vars(audit),
        by_budget=chart(damage, "budget", [audit.terms.attack, RANDOM], percent=True),
        by_risk="risk" in damage[0] and chart(damage, "risk", attacks, percent=False),
        matrix=_grid(matrix, "victim", "defence"),
        detectors=_grid(tables["detectors"], "detector", "attack"),
        largest=max(1, *(row["drop"] for row in matrix)),
    )


def _grid(rows: Sequence[Row], down: str, across: str) -> dict[str, Any]:
    names = [[*dict.fromkeys(row[key] for row in rows)] for key in (down, across)]
    cells = {(row[down], row[across]): row for row in rows}
    return {
        "columns": names[1],
        "rows": {a: [cells.get((a, b)) for b in names[1]] for a in names[0]},
    }


def chart(
    rows: Sequence[Row], across: str, attacks: Sequence[str], percent: bool
) -> dict[str, Any]:
    """The drop and its interval against the column `across`, as one series for each attack."""
    rows = sorted((row for row in rows if row["attack"] in attacks), key=lambda row: row[across])
    xs = _ticks(0, max(row[across] for row in rows))
    ys = _ticks(min(0, *(row["low"] for row in rows)), max(row["high"] for row in rows))

    def x(value: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * value / xs[-1], 1)

    def y(value: float) -> float:
        return round(TOP + (HEIGHT - TOP - BOTTOM) * (ys[-1] - value) / (ys[-1] - ys[0]), 1)

    def point(row: Row) -> dict[str, float]:
        return {"x": x(row[across]), **{name: y(row[name]) for name in ("drop", "low", "high")}}

    return {
        "size": (WIDTH, HEIGHT),
        "x_ticks": [(x(at), f"{100 * at:g}%" if percent else f"{at:g}") for at in xs],
        "y_ticks": [(y(at), f"{at:g}") for at in ys],
        "zero": y(0),
        "series": {name: [point(row) for row in rows if row["attack"] == name] for name in attacks},
    }


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span `low` to `high` in about five steps."""
    rough = (high - low or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [
        round(i * step, 10) for i in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)
    ]
