"""A paper as parts, a part as blocks of cells, and the cells that a user's options choose."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxpoison._utils.cells import Values
from jaxpoison.reproduce.plots import Plot

# Values by axis. An option replaces a tuple, and picks from a list. Other axes keep their defaults.
Block = dict[str, Any]
Options = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class Part:
    """One table or figure.

    Attributes:
        columns: from the values of a row's seeds to its figures.
        published: the paper's figures for a cell, if it has any.
        quick: the options that `--quick` stands for, or None if it skips this part.
        reads: a value without which a cell does not count.
    """

    blocks: list[Block]
    columns: Callable[[list[Values]], Values]
    published: Callable[[Any], Values] = lambda cell: {}
    quick: Options | None = None
    plot: Plot | None = None
    reads: str = "clean"

    @property
    def axes(self) -> list[str]:
        return [*dict.fromkeys(name for block in self.blocks for name in block)]

    def cells(self, kind: Any, options: Options, quick: bool) -> Iterator[Any]:
        for block in self.blocks:
            axes = {name: _chosen(values, options.get(name)) for name, values in block.items()}
            for values in itertools.product(*axes.values()):
                yield kind(**dict(zip(axes, values, strict=True)), quick=quick)

    def holds(self, cell: Any) -> bool:
        """Whether some options would choose `cell`."""
        options = {name: [value] for name, value in cell._asdict().items() if value is not None}
        return cell in self.cells(type(cell), options, cell.quick)


@dataclasses.dataclass(frozen=True)
class Paper:
    """What `reproduce` needs to know of a paper.

    Attributes:
        cell: a named tuple of axes, with at least `data`, `seed` and `quick`.
        config: a cell's config; it raises on a bad value.
        measure: from a cell, its data and a folder for checkpoints to its values.
        batch: cells run in this order, and those that agree on it share compiled programs.
    """

    name: str
    data_type: type
    cell: Any
    parts: dict[str, Part]
    config: Callable[[Any], Any]
    measure: Callable[[Any, Any, Path], Values]
    batch: Callable[[Any], tuple]


def _chosen(values: tuple | list, given: Sequence[Any] | None) -> Sequence[Any]:
    if given is None:
        return values
    return given if isinstance(values, tuple) else [each for each in values if each in given]
