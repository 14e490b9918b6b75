"""A part's rows as a figure, with the paper's numbers dashed beside ours."""

import dataclasses
import math
from collections import Counter
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxpoison._utils.cells import Values

MOST_COLUMNS = 3
NO_NUMBERS = "(the paper prints no numbers)"


@dataclasses.dataclass(frozen=True)
class Plot:
    """Names of columns. Each method has a line, which is level if it has no `x`."""

    title: str
    panels: tuple[str, ...]
    x: str
    y: str
    lone_points: bool = False  # also draw panels that are measured at only one `x`

    def draw(self, rows: list[Values], label: str, path: Path) -> None:
        measured = [row for row in rows if row["seeds"]]
        points = dict.fromkeys((self._panel(row), row[self.x]) for row in measured)
        counts = Counter(panel for panel, _ in points)
        panels = [panel for panel in counts if self.lone_points or counts[panel] > 1] or [*counts]
        colours = {k: f"C{i}" for i, k in enumerate(dict.fromkeys(row["method"] for row in rows))}
        across = min(len(panels), 2 if len(panels) == 4 else MOST_COLUMNS)
        down = math.ceil(len(panels) / across)
        figure = Figure(figsize=(max(3.8 * across, 7), 2.9 * down + 1), layout="constrained")
        for number, panel in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, number)
            own = [row for row in rows if self._panel(row) == panel]
            for name, colour in colours.items():
                line = [row for row in own if row["method"] == name]
                self._trace(axes, line, self.y, color=colour, marker="o")
                self._trace(axes, line, f"published_{self.y}", color=colour, linestyle="--")
            axes.set_title(panel, fontsize=10, parse_math=False)
            axes.set(xlabel=self.x, ylabel=self.y.replace("_", " "))
            axes.grid(alpha=0.3)
            if isinstance(own[0][self.x], str):
                axes.tick_params("x", labelrotation=90)
        shown = dict.fromkeys(row["method"] for row in measured)
        keys = [Line2D([], [], color=colours[name], marker="o", label=name) for name in shown]
        if any(row.get(f"published_{self.y}") is not None for row in rows):
            keys.append(Line2D([], [], color="grey", linestyle="--", label="as published"))
        figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(f"{self.title}{label}", fontsize=11)
        figure.savefig(path, dpi=90)

    def _panel(self, row: Values) -> str:
        return ", ".join(f"{name} {row[name]}".removeprefix("data ") for name in self.panels)

    def _trace(self, axes: Any, rows: list[Values], y: str, **style: str) -> None:
        points = [(row[self.x], row[y]) for row in rows if row.get(y) is not None]
        if not points:
            return
        if points[0][0] is None:
            axes.axhline(points[0][1], **style | {"marker": ""})
        elif isinstance(points[0][0], str):
            axes.plot(*zip(*points, strict=True), **style, linewidth=0)
        else:
            axes.plot(*zip(*sorted(points), strict=True), **style)
