"""Delimited text: its layout, told from the first lines; its columns of strings; and writing it.

Arrow does the parsing.
"""

import codecs
import collections
import contextlib
import csv
import dataclasses
import io
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxpoison._utils.errors import InputError
from jaxpoison.io.tables.decoding import SAMPLE_BYTES, UTF8, Text, is_gzip

BLOCK_BYTES = 2**23
CELLS_AT_ONCE = 2**21
QUOTED = r'"(?:[^"]|"")*"'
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


@dataclasses.dataclass
class _OddRows:
    """Handles rows of another width. Only blank cells at the end may be missing or extra."""

    layout: Layout
    fewest: int
    padded: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    fault: str | None = None

    def __call__(self, row: Any) -> str:
        dialect, width = self.layout.dialect, self.layout.width
        cells = dialect.split(row.text)
        if not any(cells):
            cells = [""] * width
        if len(cells) < self.fewest or any(cells[width:]):
            self.fault = f"line {row.number} has {len(cells)} cells, not {width}: {row.text[:80]!r}"
            return "error"
        self.padded[row.number] = (cells + [""] * width)[:width]
        return "skip"


def read_columns(
    content: bytes, layout: Layout, fewest: int, keep_blank: bool = False
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The cells of the rows that are not blank, without outer spaces, and each row's line.

    A row may stop short after `fewest` cells.
    """
    odd, first = _OddRows(layout, fewest), len(layout.titles) + 1
    columns = _parse(content, layout, odd) if content and not content.isspace() else []
    columns = columns or [pa.chunked_array([], pa.string())] * layout.width
    rows = np.arange(first, first + len(columns[0]) + len(odd.padded), dtype=np.int32)
    numbers = np.delete(rows, np.array([*odd.padded], int) - first)
    is_open = len(numbers) and columns[-1][-1].as_py().endswith("\n")
    for i in range(len(columns)):
        columns[i] = _trimmed(columns[i], layout.dialect)
    if odd.padded:
        order = np.argsort(np.concatenate([numbers, [*odd.padded]]))
        for i, late in enumerate(zip(*odd.padded.values(), strict=True)):
            late = pa.array(late) if layout.dialect.quotes_pair else _unquoted(pa.array(late))
            columns[i] = pa.chunked_array([*columns[i].chunks, late]).take(order)
    filled, breaks = np.full(len(rows), keep_blank), np.zeros(len(rows), np.int32)
    for column in columns:
        filled |= pc.not_equal(column, "").to_numpy()
        if _holds(column, b"\n"):
            breaks += pc.count_substring(column, "\n").to_numpy()
    lines = rows + np.cumsum(breaks, dtype=np.int32) - breaks
    if is_open:
        raise InputError(f"line {lines[-1]} opens a quote mark that never closes")
    if not filled.all():
        for i in range(len(columns)):
            columns[i] = columns[i].filter(filled)
    return columns, lines[filled]


def _parse(content: bytes, layout: Layout, odd: _OddRows) -> list[pa.ChunkedArray]:
    names, dialect = [*map(str, range(layout.width))], layout.dialect
    try:
        with pa.BufferReader(content) as stream:
            return pyarrow.csv.read_csv(
                stream,
                # One thread, or Arrow does not number the rows.
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=BLOCK_BYTES,
                    skip_rows=len(layout.titles),
                    column_names=names,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quotes_pair and '"',
                    newlines_in_values=dialect.quotes_pair,
                    ignore_empty_lines=False,
                    invalid_row_handler=odd,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
    except pa.ArrowInvalid as error:
        raise InputError(odd.fault or f"a line never ends; is a quote open? ({error})") from error


def _holds(column: pa.ChunkedArray, mark: bytes) -> bool:
    """Whether any cell may hold `mark`: one scan of the raw bytes spares most columns more work."""
    buffers = (chunk.buffers()[2] for chunk in column.chunks)
    return any(mark in buffer.to_pybytes() for buffer in buffers if buffer)


def _trimmed(column: pa.ChunkedArray, dialect: Dialect) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    if not _holds(column, b'"'):
        return trimmed
    if not dialect.quotes_pair:
        return _unquoted(trimmed)
    # Arrow leaves the quotes on a cell that has a space before them.
    return pc.if_else(pc.starts_with(column, " "), _unquoted(trimmed), trimmed)


def _unquoted(cells: Any) -> Any:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    is_quoted = pc.match_substring_regex(cells, f"^{QUOTED}$")
    return pc.if_else(is_quoted, pc.utf8_trim_whitespace(inner), cells)


def open_output(path: Path) -> pa.NativeFile:
    return pa.output_stream(str(path), "gzip" if is_gzip(path) else None)


def write_text(path: Path, table: pa.Table, dialect: Dialect, header: Sequence[str] | None) -> None:
    """With quotes only where they are needed, which Arrow's own writer cannot do."""
    parts = [pa.record_batch([[name] for name in header], names=header)] if header else []
    parts += table.to_batches(max(CELLS_AT_ONCE // table.num_columns, 1))
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    with open_output(path) as stream:
        for part in parts:
            cells = [_quoted(as_cells(column, dialect), dialect) for column in part.columns]
            lines = pc.binary_join_element_wise(*cells, dialect.delimiter)
            whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            stream.write(encoder.encode(whole[0].as_py() + "\n" * bool(len(lines))))


def as_cells(values: Any, dialect: Dialect = Dialect()) -> Any:
    """Values of any plain type as text; a missing one is blank."""
    if pa.types.is_floating(values.type):
        # Arrow would spell a long id, such as 12345678901.0, with an exponent.
        with contextlib.suppress(pa.ArrowException):
            values = values.cast(pa.int64())
    cells = values.cast(pa.string()).fill_null("")
    is_decimal = pa.types.is_floating(values.type) and dialect.decimal != "."
    return pc.replace_substring(cells, ".", dialect.decimal) if is_decimal else cells


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    pattern = f'["\r\n{dialect.delimiter}]' if dialect.quotes_pair else '^"'
    needed = pc.match_substring_regex(cells, pattern)
    if not needed.true_count:
        return cells
    wrapped = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needed, wrapped, cells)
