"""An audit as one HTML page. Jinja escapes every name."""

from collections.abc import Sequence
from typing import Any

import jinja2

from jaxpoison.audit.bench import RANDOM, Row
from jaxpoison.audit.charts import chart
from jaxpoison.audit.losses import worse

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxpoison.audit", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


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
