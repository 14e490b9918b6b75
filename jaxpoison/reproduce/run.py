"""Measure the cells that a folder lacks, and draw its tables and figures from all that it has."""

import functools
import itertools
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxpoison._utils.cells import Cells, Values
from jaxpoison._utils.errors import InputError, require, require_seed
from jaxpoison._utils.files import write_together
from jaxpoison._utils.fingerprint import fingerprint
from jaxpoison.io.runs import require_writable
from jaxpoison.reproduce import sources, tables
from jaxpoison.reproduce.grid import Options, Paper


def run(
    paper: Paper,
    out: Path,
    quick: bool = False,
    draw_only: bool = False,
    parts: Sequence[str] | None = None,
    **axes: Sequence[Any] | None,
) -> str:
    """Returns a summary. `axes` choose a subset of the grid, or other points on it."""
    options = {name: values for name, values in axes.items() if values is not None}
    given = sources.by_name(options.get("data", ()))
    options |= {"data": [*given]} if given else {}
    wanted = _wanted(paper, parts, options, quick)
    saved = Cells(out / f"{paper.name}-cells.json", paper.cell)
    known = saved.read()
    require(known or not draw_only, f"{out} holds no cells of {paper.name} to draw")
    if not known:
        for part, ending in itertools.product(paper.parts, ("csv", "png")):
            path = out / f"{tables.file_stem(paper, part, quick)}.{ending}"
            require(not path.exists(), f"{path} already exists; choose another --out")

    @functools.lru_cache(maxsize=2)
    def load(name: str, seed: int) -> Any:
        return sources.load(given.get(name, name), seed, paper.data_type)

    missing = [] if draw_only else [cell for cell in wanted if cell not in known]
    digests, refusals = {name: fingerprint(load(name, 0)) for name in given}, []
    for name in dict.fromkeys(cell.data for cell in missing if cell.data not in given):
        try:
            digests[name] = fingerprint(load(name, 0))
        except InputError as error:
            refusals.append(f"{name}: {error}")
    for cell, values in known.items():
        require(
            len({values.get("digest"), digests.get(cell.data)} - {None}) < 2,
            f"{out} holds cells of other data named {cell.data}; choose another --out",
        )
    require_writable(out, out)
    try:
        refusals += _measure(paper, saved, missing, load, digests, out)
    finally:
        if known := saved.read():
            write_together(out, tables.writers(paper, known, quick))
    notes = [f"not run: {reason}" for reason in dict.fromkeys(refusals)]
    done = sum(cell in known for cell in wanted)
    require(done or draw_only, "\n".join(["no cell could be measured", *notes]))
    pattern = out / tables.file_stem(paper, "*", quick)
    summary = f"{done} of {len(wanted)} {'quick ' * quick}cells are measured; wrote {pattern}"
    return "\n".join([*notes, summary])


def _wanted(paper: Paper, parts: Sequence[str] | None, options: Options, quick: bool) -> list[Any]:
    chosen = {name: paper.parts[name] for name in parts or paper.parts}
    for seed in options.get("seed", ()):
        require_seed(seed)
    cells: list[Any] = []
    for part in chosen.values():
        if not quick:
            cells += part.cells(paper.cell, options, quick)
        elif part.quick is not None or parts:
            cells += part.cells(paper.cell, {"seed": [0], **(part.quick or {}), **options}, quick)
    require(cells, f"these options choose no cell of {', '.join(chosen)}")
    for name, values in options.items():
        for unused in set(values) - {getattr(cell, name) for cell in cells}:
            raise InputError(f"no chosen cell of {', '.join(chosen)} has the {name} {unused}")
    for cell in cells:
        paper.config(cell)
    return sorted(dict.fromkeys(cells), key=paper.batch)


def _measure(
    paper: Paper, saved: Cells, missing: list[Any], load: Callable, digests: Values, out: Path
) -> list[str]:
    """Returns why any cells were left out. One that is refused does not stop the others."""
    refusals = []

    def measure(folder: Path, cell: Any) -> Values | None:
        try:
            values = paper.measure(cell, load(cell.data, cell.seed), folder)
        except InputError as error:
            refusals.append(f"{cell.method} on {cell.data}: {error}")
            return None
        return values | {"digest": digests[cell.data]}

    possible = (cell for cell in missing if cell.data in digests)
    batches = [(key, [*cells]) for key, cells in itertools.groupby(possible, paper.batch)]
    for number, (key, cells) in enumerate(batches, 1):
        folder = out / f"{paper.name}-unfinished-{fingerprint(key, cells[0].quick)}"
        saved.fill(cells, functools.partial(measure, folder), f"batch {number} of {len(batches)}")
        shutil.rmtree(folder, ignore_errors=True)
    return refusals
