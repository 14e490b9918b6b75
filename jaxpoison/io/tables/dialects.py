"""How a text table is laid out, told from its first lines."""

import collections
import csv
import dataclasses
import io
import itertools
from collections.abc import Callable
from typing import NamedTuple

from jaxpoison.io.tables.decoding import SAMPLE_BYTES, UTF8, Text

DELIMITERS = "\t;,|"
SAMPLE_LINES, MOST_TITLE_LINES = 100, 20


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    encoding: str = UTF8

    @property
    def quotes_pair(self) -> bool:
        """Under tabs, only a cell quoted from end to end is quoted: dumps hold `"Al"_Smith`."""
        return self.delimiter != "\t"

    def split(self, line: str) -> list[str]:
        """The cells of one line, without outer spaces."""
        if self.quotes_pair:
            try:
                cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
            except csv.Error:
                cells = [line]
        else:
            cells = line.split("\t")
        return [cell.strip() for cell in cells]


class Layout(NamedTuple):
    dialect: Dialect
    titles: list[str]  # the lines above the table
    has_header: bool
    width: int


def first_lines(text: Text) -> list[str]:
    lines = itertools.islice(io.StringIO(text.content[:SAMPLE_BYTES], None), SAMPLE_LINES)
    is_whole = len(text.content) <= SAMPLE_BYTES
    return [line.rstrip("\n") for line in lines if is_whole or line.endswith("\n")]


def sniff(
    lines: list[str], encoding: str, is_header: Callable[[list[str]], bool], fewest: int
) -> Layout:
    """The delimiter that gives a header or, failing that, rows of at least `fewest` cells."""
    used = [line for line in lines if line.strip() and not line.startswith("# ")]
    marked = sum(any(mark in line for mark in DELIMITERS) for line in used)
    marks = DELIMITERS + " " * (2 * marked < len(used))
    readings = []
    for mark in [marks[0], *(m for m in marks[1:] if any(m in line for line in lines))]:
        dialect = Dialect(mark, encoding=encoding)
        rows = [dialect.split(line) for line in lines]
        filled = [sum(map(bool, row)) for row in rows]
        headers = [i for i, row in enumerate(rows[: MOST_TITLE_LINES + 1]) if is_header(row)]
        is_wide = 2 * sum(count >= fewest for count in filled) >= len(used)
        readings.append((bool(headers), is_wide, dialect, rows, filled, headers))
    has_header, _, dialect, rows, filled, headers = max(readings, key=lambda each: each[:2])
    starts = (
        i for i, n in enumerate(filled) if n >= min(fewest, 2) and not lines[i].startswith("# ")
    )
    first = headers[0] if headers else next(starts, 0)
    body = zip(rows[first:], filled[first:], strict=True)
    widths = collections.Counter(len(row) for row, count in body if count)
    width = max(widths, key=widths.__getitem__, default=fewest)
    if has_header:
        width = max(width, 1 + max(i for i, name in enumerate(rows[first]) if name))
    return Layout(dialect, lines[:first], has_header, width)
