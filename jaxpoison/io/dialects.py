"""How a text table is laid out, told from its first lines."""

import codecs
import collections
import csv
import dataclasses
import io
import itertools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxpoison.errors import InputError, require

DELIMITERS = "\t;,|"
SAMPLE_BYTES, SAMPLE_LINES, MOST_TITLE_LINES = 2**23, 100, 20
GZIP = 16 + zlib.MAX_WBITS
NOT_UTF8 = "it is not UTF-8 text; save it as UTF-8"


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    byte_order_mark: bool = False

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


class Sample(NamedTuple):
    lines: list[str]
    byte_order_mark: bool
    unpacked_bytes: float  # of the whole file; an estimate if it is compressed
    bytes_in_a_line: float


class Layout(NamedTuple):
    dialect: Dialect
    titles: list[str]  # the lines above the table
    has_header: bool
    width: int


def sample(path: Path) -> Sample:
    with path.open("rb") as file:
        head = file.read(SAMPLE_BYTES)
    used, size = len(head), path.stat().st_size
    if is_gzip(path):
        # Unlike `gzip`, it tells how much of the file the sample came from.
        stream = zlib.decompressobj(GZIP)
        try:
            head = stream.decompress(head, SAMPLE_BYTES)
        except zlib.error as error:
            raise InputError(f"the archive is damaged, or is not gzip ({error})") from error
        used -= len(stream.unconsumed_tail or stream.unused_data)
        require(stream.eof or used < size, "the archive is cut short")
    require(b"\0" not in head, NOT_UTF8)
    breaks = max(head.count(b"\n"), head.count(b"\r"))
    require(breaks or len(head) < SAMPLE_BYTES, f"line 1 is over {SAMPLE_BYTES >> 20} MiB long")
    # Bad bytes are left for the full read, which can name their line.
    text = io.TextIOWrapper(io.BytesIO(head), "utf-8-sig", errors="replace")
    whole = itertools.islice(text, min(SAMPLE_LINES, breaks + (used == size)))
    lines, has_mark = [line.rstrip("\n") for line in whole], head.startswith(codecs.BOM_UTF8)
    return Sample(lines, has_mark, len(head) * size / max(used, 1), len(head) / (breaks + 1))


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def sniff(head: Sample, is_header: Callable[[list[str]], bool], fewest: int) -> Layout:
    """The delimiter that gives a header or, failing that, rows of at least `fewest` cells."""
    used = [line for line in head.lines if line.strip() and not line.startswith("# ")]
    marked = sum(any(mark in line for mark in DELIMITERS) for line in used)
    marks = DELIMITERS + " " * (2 * marked < len(used))
    readings = []
    for mark in [marks[0], *(m for m in marks[1:] if any(m in line for line in head.lines))]:
        dialect = Dialect(mark, byte_order_mark=head.byte_order_mark)
        rows = [dialect.split(line) for line in head.lines]
        filled = [sum(map(bool, row)) for row in rows]
        headers = [i for i, row in enumerate(rows[: MOST_TITLE_LINES + 1]) if is_header(row)]
        is_wide = 2 * sum(count >= fewest for count in filled) >= len(used)
        readings.append((bool(headers), is_wide, dialect, rows, filled, headers))
    has_header, _, dialect, rows, filled, headers = max(readings, key=lambda each: each[:2])
    starts = (i for i, n in enumerate(filled) if n > 1 and not head.lines[i].startswith("# "))
    first = headers[0] if headers else next(starts, 0)
    body = zip(rows[first:], filled[first:], strict=True)
    widths = collections.Counter(len(row) for row, count in body if count)
    width = max(widths, key=widths.__getitem__, default=fewest)
    if has_header:
        width = max(width, 1 + max(i for i, name in enumerate(rows[first]) if name))
    return Layout(dialect, head.lines[:first], has_header, width)
