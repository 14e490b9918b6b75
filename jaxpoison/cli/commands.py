"""`jaxpoison audit`, `scan` and `reproduce`."""

import sys
from pathlib import Path
from typing import Any

import jax

from jaxpoison import audit, datasets
from jaxpoison._utils.errors import require
from jaxpoison._utils.files import write_whole
from jaxpoison._utils.hosts import is_leader
from jaxpoison.cli.facts import read_targets
from jaxpoison.cli.options import Audit, NipaGrid, Reproduce, Scan
from jaxpoison.io import formats
from jaxpoison.io.tables.sheets import write_sheet

OVER_THE_LIMIT = 3  # 1 is an error, and 2 is bad usage


def run_audit(args: Audit) -> None:
    limit, path = args.max_drop, Path(args.data).expanduser()
    require(limit is None or 0 <= limit <= 100, f"--max-drop is in points, from 0 to 100: {limit}")
    settings = {name: getattr(args, name) for name in vars(audit.Config())}
    cfg = audit.Config(**settings | {"targets": read_targets(args.targets)})
    data = datasets.load(args.data, args.seed, **vars(args.columns))
    inputs = formats.files_read(data, path) + [Path(it).expanduser() for it in [args.targets] if it]
    files: Any = {"out": args.out, "overwrite": args.overwrite, "inputs": inputs}
    key = jax.random.key(args.seed)
    found = audit.run(key, data, cfg, name=path.resolve().name, progress=True, **files)
    if is_leader():
        print(f"{found}\n\nwrote {args.out / 'report.html'}")
    if limit is not None and found.worst_drop > limit:
        print(f"jaxpoison: {found.worst_drop:.2f} points lost, over {limit:g}", file=sys.stderr)
        sys.exit(OVER_THE_LIMIT)


def run_reproduce(args: Reproduce) -> None:
    from jaxpoison.reproduce import nipa_paper, rata_paper, run  # slow, as it brings Matplotlib

    paper = nipa_paper.PAPER if isinstance(args.grid, NipaGrid) else rata_paper.PAPER
    print(run.run(paper, **vars(args.grid)))


def run_scan(args: Scan) -> None:
    """Print the top suspects as a table. `--out` gets all of them."""
    out, top = args.out, args.top
    require(top >= 1, f"top must be at least 1, not {top}")
    require(not (out and out.exists()), f"{out} already exists; choose another --out")
    data = datasets.load(args.data, args.seed, **vars(args.columns))
    rows = audit.scan(data, None if out else top, args.of)
    if out:
        write_whole(out, lambda path: write_sheet(rows, path))
    names = [*rows[0]][: [*rows[0]].index("reason") + 1]
    lines = [names, *([_shown(row[name]) for name in names] for row in rows[:top])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    print(*table, "These rank highest; clean data has top suspects too.", sep="\n")


def _shown(cell: Any) -> str:
    """A name from the data must not reach the terminal as control codes."""
    return f"{cell:.1f}" if isinstance(cell, float) else cell if cell.isprintable() else repr(cell)
