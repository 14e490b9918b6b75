"""Columns of numbers as people write them. What could be read in two ways is refused."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError
from jaxpoison.graph.data.labels import MISSING
from jaxpoison.graph.data.split import FLAGS, YES
from jaxpoison.graph.data.validation import LARGEST_VALUE
from jaxpoison.io.tables.table import NUMBER, Table

# In 1,234 the comma may mark thousands.
THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
TRUTHS = ("false", "true")


@dataclasses.dataclass
class Numbers:
    """Reads one table's columns, and then decides which decimal mark they share."""

    table: Table
    _pointed: list[int] = dataclasses.field(default_factory=list)
    _with_comma: tuple[int, int] | None = None
    _comma_is_decimal: bool = False

    def read(self, column: int, may_be_text: bool = False) -> np.ndarray | None:
        """The column's values or, if it `may_be_text` and mostly is, None. A gap is NaN."""
        cells = self.table.cells.column(column)
        try:
            values = cells.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            values = self._spelled_otherwise(column, may_be_text)
        if values is None or (may_be_text and np.isnan(values).all()):
            return None
        self._pointed += [column] * bool(self.table.dialect)
        for row in np.flatnonzero(np.abs(values) > LARGEST_VALUE)[:1].tolist():
            raise self._error(row, column, f"it must be a number of at most {LARGEST_VALUE:g}")
        return values

    def complete(self, column: int) -> np.ndarray:
        """The values of a column that may have no gap."""
        values: Any = self.read(column)
        for row in np.flatnonzero(np.isnan(values))[:1].tolist():
            raise self._error(row, column, "it must be a plain number")
        return values

    def flags(self, column: int) -> np.ndarray:
        cells = pc.utf8_lower(self.table.text(column))
        if {*pc.unique(cells).to_pylist()} <= FLAGS:
            return pc.is_in(cells, pa.array(YES)).to_numpy()
        values: Any = self.read(column)
        return np.nan_to_num(values) != 0

    def decimal_mark(self) -> str:
        if self._with_comma is None:
            return "."
        delimiter = self.table.dialect.delimiter if self.table.dialect else None
        if not self._comma_is_decimal and delimiter != ";":
            cause = "the comma may mark thousands or decimals. Save numbers as 1234 or 1.234"
            raise self._error(*self._with_comma, cause)
        for column in self._pointed:
            if (row := _first(pc.match_substring(self.table.text(column), "."))) is not None:
                cause = "other numbers have a decimal comma, so this point may mark thousands"
                raise self._error(row, column, cause)
        return ","

    def _spelled_otherwise(self, column: int, may_be_text: bool) -> np.ndarray | None:
        cells = pc.replace_substring(pc.utf8_lower(self.table.text(column)), "\N{MINUS SIGN}", "-")
        for value, word in enumerate(TRUTHS):
            cells = pc.if_else(pc.equal(cells, word), str(value), cells)
        is_number = pc.match_substring_regex(cells, NUMBER)
        # Such as 1,234.5 or 12%: text that is meant as a number must not be left out as text.
        meant = pc.sum(pc.match_substring_regex(cells, r"^[+-]?\p{Sc}?[\d.,'\pZ]+[%\p{Sc}]?$"))
        is_gap = pc.is_in(cells, pa.array(MISSING))
        given = pc.sum(pc.invert(is_gap)).as_py()
        if may_be_text and 2 * max(pc.sum(is_number).as_py(), meant.as_py()) <= given:
            return None
        if (row := _first(pc.invert(pc.or_(is_number, is_gap)))) is not None:
            raise self._error(row, column, "it must be a plain number")
        cells = pc.if_else(is_gap, "nan", cells)
        has_comma = pc.match_substring(cells, ",")
        if (row := _first(has_comma)) is not None:
            self._with_comma = self._with_comma or (row, column)
            sure = pc.and_not(has_comma, pc.match_substring_regex(cells, THOUSANDS))
            self._comma_is_decimal |= pc.any(sure).as_py()
        return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()

    def _error(self, row: int, column: int, cause: str) -> InputError:
        table, cell = self.table, self.table.text(column)[int(row)].as_py()
        found = repr(cell[:40]) if cell else "nothing"
        return InputError(f"{table.where(row)} has {found} in {table.heading(column)}; {cause}")


def _first(mask: pa.ChunkedArray) -> int | None:
    row = pc.index(mask, True).as_py()
    return row if row >= 0 else None
