"""Every public feature through Python and the command line, cold and warm, beside its peer.

python benchmarks/suite.py --out speed/

It writes speed.json as it goes, and a rerun skips what is there; then speed.png, and a table.
Each figure comes from a fresh Linux process. Cold is the first call, with an empty compilation
cache; warm is the next, with another seed. Imports count towards a command, but not a call.
"""

import itertools
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import tyro
from features import FEATURES
from inputs import SIZES, Data
from matplotlib.figure import Figure
from processes import spawn

from jaxpoison._utils.cells import Cells
from jaxpoison._utils.timing import Stopwatch

Side = Literal["python", "command", "peer"]
SIDES: tuple[Side, ...] = ("python", "peer", "command")
LONG_SECONDS = 20  # a peer that takes this long gains nothing from a second call


class Cell(NamedTuple):
    feature: str
    kind: str
    size: str
    side: Side


def work(cell: Cell, folder: str) -> None:
    """In the fresh process: print a line as each call starts and ends."""
    feature, data = FEATURES[cell.feature], Data(Path(folder), cell.kind, cell.size)
    if cell.side == "peer":
        import rivals

        name, *arguments = feature.peer.split()
        call = getattr(rivals, name)(data, *arguments)
    else:
        call = feature.python(data)
    for seed, name in enumerate(("cold", "warm")):
        print(json.dumps({"started": time.time()}), flush=True)
        with Stopwatch() as watch:
            result = jax.block_until_ready(call(seed))
        seconds = result if cell.side == "peer" and type(result) is float else watch.seconds
        print(json.dumps({name: seconds, f"{name}_compiling": watch.compile_seconds}), flush=True)
        if cell.side == "peer" and watch.seconds > LONG_SECONDS:
            print(json.dumps({"warm": seconds}))
            return


def measure(cell: Cell, folder: Path, limit: float) -> dict[str, Any]:
    data = Data(folder, cell.kind, cell.size)
    paths = {"GRAPH": str(data.graph_path), "FACTS": str(data.facts_path)}
    with tempfile.TemporaryDirectory() as cache:
        if cell.side == "command":
            words = [paths.get(word, word) for word in FEATURES[cell.feature].command.split()]
            values: dict[str, Any] = {}
            for seed, name in enumerate(("cold", "warm")):
                options = ["--seed", str(seed), "--out", f"{cache}/{name}"]
                _, about = spawn(["-m", "jaxpoison", *words, *options], cache, limit)
                values = about | values | {name: about["seconds"]}
                if {"stopped", "error"} & set(about):
                    values = about | {"started": time.time() - about["seconds"]}
                    break
        else:
            script = f"from suite import *; work({cell!r}, {str(folder)!r})"
            printed, values = spawn(["-c", script], cache, limit)
            for line in printed.splitlines():
                values |= json.loads(line) if line.startswith('{"') else {}
    started, stopped = values.pop("started", None), values.pop("stopped", None)
    if stopped and "cold" not in values:
        values["over"] = stopped - (started or stopped)
    values = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in values.items()}
    return values | {"cores": len(os.sched_getaffinity(0))}


def ratio(cells: dict[Cell, Any], ours: Cell, when: str) -> float | None:
    """The peer's seconds over ours. If the peer was stopped, a lower bound."""
    own, peer = cells.get(ours, {}), cells.get(ours._replace(side="peer"), {})
    seconds = peer.get(when) or peer.get("cold") or peer.get("over")
    return seconds / own[when] if seconds and when in own else None


def table(cells: dict[Cell, Any], kind: str, side: Side) -> str:
    def shown(cell: Cell) -> str:
        if not (values := cells.get(cell)):
            return ""
        if "cold" not in values:
            return f"over {values['over']:.0f}" if "over" in values else "failed"
        text = f"{values['cold']:g} / {values.get('warm', 'stopped')}"
        if side == "python" and (times := ratio(cells, cell, "warm")):
            bound = ">" * ("over" in cells[cell._replace(side="peer")])
            text += f" (**{bound}{float(f'{times:.2g}'):,g}x**)"
        return text

    lines = [f"| {kind}, {side} | {' | '.join(SIZES)} | GiB |", "|---" * (len(SIZES) + 2) + "|"]
    for name in FEATURES:
        row = [Cell(name, kind, size, side) for size in SIZES]
        if peaks := [cells[cell]["peak_gib"] for cell in row if cell in cells]:
            lines.append(f"| {name} | {' | '.join(map(shown, row))} | {max(peaks):.1f} |")
    return "\n".join(lines)


def plot(cells: dict[Cell, Any], kind: str, path: Path) -> None:
    figure, names = Figure(figsize=(11, 9), layout="constrained"), list(FEATURES)
    seconds, ratios = figure.subplots(1, 2, sharey=True)
    for (colour, size), (when, fill) in itertools.product(
        enumerate(SIZES), (("warm", "full"), ("cold", "none"))
    ):
        column = [Cell(name, kind, size, "python") for name in names]
        style = {"color": f"C{colour}", "fillstyle": fill, "label": f"{size}, {when}"}
        seconds.plot([cells.get(cell, {}).get(when) for cell in column], names, "o", **style)
        ratios.plot([ratio(cells, cell, when) for cell in column], names, "o", **style)
    ratios.axvline(2, color="grey", linestyle=":")
    seconds.set(xscale="log", xlabel="seconds for a Python call", ylim=(len(names), -1))
    ratios.set(xscale="log", xlabel="times as fast as the peer")
    for axes in (seconds, ratios):
        axes.grid(alpha=0.3)
    ratios.legend(loc="lower right")
    figure.savefig(path, dpi=80)


def main(
    out: Path,
    features: tuple[str, ...] = tuple(FEATURES),
    kind: Literal["dense", "words"] = "dense",
    sizes: tuple[str, ...] = tuple(SIZES),
    sides: tuple[Side, ...] = SIDES,
    limit: float = 900,
    peer_limit: float = 60,
) -> None:
    """`kind` is the graphs'. A process is stopped after `limit` seconds, or `peer_limit`."""
    cells = Cells(out / "speed.json", Cell)
    wanted = [
        Cell(name, kind, size, side)
        for name, size, side in itertools.product(features, sizes, sides)
        if getattr(FEATURES[name], side)
    ]
    limits = {"python": limit, "command": limit, "peer": peer_limit}
    with tempfile.TemporaryDirectory() as folder:
        cells.fill(wanted, lambda cell: measure(cell, Path(folder), limits[cell.side]))
    plot(cells.read(), kind, out / "speed.png")
    print(*(table(cells.read(), kind, side) for side in ("python", "command")), sep="\n\n")


if __name__ == "__main__":
    tyro.cli(main)
