"""An audit or a scan, from a data set's name."""

from pathlib import Path
from typing import Any

import jax

from jaxpoison import audit, datasets
from jaxpoison._utils.errors import require
from jaxpoison._utils.files import write_whole
from jaxpoison.cli.facts import read_targets
from jaxpoison.io import formats
from jaxpoison.io.tables.sheets import write_sheet


def run_audit(
    data: str,
    *,
    out: Path,
    seed: int,
    overwrite: bool,
    columns: dict[str, Any],
    targets: str | None,
    **settings: Any,
) -> audit.Audit:
    cfg = audit.Config(targets=read_targets(targets), **settings)
    loaded, path = datasets.load(data, seed, **columns), Path(data).expanduser()
    inputs = formats.files_read(loaded, path) + [
        Path(each).expanduser() for each in [targets] if each
    ]
    options: dict[str, Any] = {
        "name": path.resolve().name,
        "overwrite": overwrite,
        "inputs": inputs,
    }
    return audit.run(jax.random.key(seed), loaded, cfg, out=out, progress=True, **options)


def run_scan(data: str, *, top: int, out: Path | None, seed: int, columns: dict[str, Any]) -> str:
    """The `top` suspects as a table. `out` gets all of them."""
    require(top >= 1, f"top must be at least 1, not {top}")
    require(not (out and out.exists()), f"{out} already exists; choose another --out")
    rows = audit.scan(datasets.load(data, seed, **columns), None if out else top)
    if out:
        write_whole(out, lambda path: write_sheet(rows, path))
    names = [*rows[0]][: [*rows[0]].index("reason") + 1]
    lines = [names, *([_shown(row[name]) for name in names] for row in rows[:top])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([*table, "These rank highest; clean data has top suspects too."])


def _shown(cell: Any) -> str:
    """A name from the data must not reach the terminal as control codes."""
    return f"{cell:.1f}" if isinstance(cell, float) else cell if cell.isprintable() else repr(cell)
