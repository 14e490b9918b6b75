"""A table's columns as features: numbers, dates, categories and vectors. And back.

The limits on categories and on row counters are our own rules of thumb: they keep names and row
numbers from becoming features. `keep_columns` overrides them.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jaxpoison.graph.data.labels import MISSING
from jaxpoison.io.tables.columns import UNNAMED, plain
from jaxpoison.io.tables.numbers import Numbers
from jaxpoison.io.tables.table import Table, canonical

MOST_CATEGORIES, FEWEST_ROWS_A_CATEGORY = 1000, 3
# In fewer rows, a real feature may count up by chance.
FEWEST_COUNTED = 30
SERIAL_HEADINGS = ("index", "idx", "row", "rownumber", "rownum", "level0", "no", "nr", "serial")
DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ]\d\d(\d\d)?"
    r"|[a-z]{3,9} \d\d?,? \d{4})([ T].*)?",
    re.IGNORECASE,
)
DATE_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y")
MICROSECONDS_A_DAY = 86_400e6


class Block(NamedTuple):
    """The features that one column became."""

    column: int
    kind: Literal["number", "date", "category", "vector"]
    names: Sequence[str]


@dataclasses.dataclass
class Features:
    """Reads columns one by one. Only `real` rows decide how, and never injected ones."""

    numbers: Numbers
    real: np.ndarray
    blocks: list[Block] = dataclasses.field(default_factory=list)
    categories: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    blanks: int = 0
    matrices: list[sp.csc_array] = dataclasses.field(default_factory=list)

    def read(self, column: int, is_kept: bool) -> None:
        """Add the column, unless it holds names or row numbers and the user has not kept it."""
        table = self.numbers.table
        heading, kind = (field := table.cells.field(column)).name, field.type
        if pa.types.is_nested(kind):
            if (vectors := _vectors(table.cells.column(column))) is not None:
                names = [f"{heading}[{i}]" for i in range(vectors.shape[1])]
                self._add(Block(column, "vector", names), vectors.T)
        elif DATE.fullmatch(_first_filled(table, column)):
            if (days := _dates(table.text(column))) is not None:
                self._add(Block(column, "date", [heading]), [days])
            elif is_kept:
                self._add_categories(column, is_kept)
        elif pa.types.is_dictionary(kind) or (values := self.numbers.read(column, True)) is None:
            self._add_categories(column, is_kept)
        elif is_kept or not is_serial(heading, values[self.real]):
            self._add(Block(column, "number", [heading]), [values])

    def _add(self, block: Block, columns: Any) -> None:
        if any(np.isnan(values[self.real]).all() for values in columns):
            return
        self.blocks.append(block)
        for values in columns:
            if (gaps := np.isnan(values)).any():
                known, self.blanks = values[self.real & ~gaps], self.blanks + gaps.sum()
                # Where one value is all there is, a blank means "no".
                values = np.where(gaps, known.mean() if np.ptp(known) else 0, values)
            self.matrices.append(sp.csc_array(values[:, None]))

    def _add_categories(self, column: int, is_kept: bool) -> None:
        table = self.numbers.table
        heading, cells = table.name(column), table.text(column)
        spellings, cells = cells, pc.utf8_lower(pc.utf8_normalize(canonical(cells), "NFKD"))
        real = cells.filter(self.real)
        real = real.filter(pc.not_equal(real, ""))
        names = pc.unique(real).sort()
        most = min(MOST_CATEGORIES, len(real) / FEWEST_ROWS_A_CATEGORY)
        if not (is_kept or 1 < len(names) <= most):
            return
        codes = pc.index_in(cells, names).fill_null(-1).to_numpy()
        self.categories[heading] = codes + 1
        first = spellings.take(pc.index_in(names, cells)).to_pylist()
        self.blocks.append(Block(column, "category", [f"{heading}={name}" for name in first]))
        # Row -1, for a blank, is all zeros.
        self.matrices.append(sp.eye_array(len(names) + 1, len(names), format="csr")[codes].tocsc())


def side_by_side(matrices: Sequence[Any]) -> sp.csr_array | None:
    """None if they hold only zeros."""
    return sp.hstack(matrices).tocsr() if any(each.nnz for each in matrices) else None


def is_id_heading(heading: str) -> bool:
    is_compound = heading.lower().endswith(("_id", " id", ".id")) or heading.endswith(("Id", "ID"))
    return is_compound or plain(heading) == "id"


def is_serial(heading: str, values: np.ndarray) -> bool:
    """Whether a column numbers the rows. In a sorted table, that gives the label away."""
    name = plain(heading)
    if name in SERIAL_HEADINGS or UNNAMED.fullmatch(name) or is_id_heading(heading):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return len(values) >= FEWEST_COUNTED and bool((np.diff(values) == 1).all())


def cells_for(
    table: Table, blocks: Sequence[Block], old: sp.csr_array, new: np.ndarray
) -> Iterator[tuple[int, Any]]:
    """Each block's column, and its cells for the `new` rows. `old` are the table's own features.

    A value is spelled as in a row that has it. A date or a category is the nearest that one has.
    """
    start, columns = 0, old.tocsc()
    for column, kind, names in blocks:
        known, wanted = columns[:, start : start + len(names)], new[:, start : start + len(names)]
        start, cells = start + len(names), table.cells.column(column).combine_chunks()
        if kind == "vector":
            yield column, pa.array(wanted.tolist())
        elif kind == "category":
            # Some row of each category; a category that was set to zero has none.
            donors = np.append(known.indices, 0)[known.indptr[:-1]][wanted.argmax(axis=1)]
            yield column, cells.take(pa.array(donors, mask=wanted.max(axis=1) <= 0))
        else:
            yield column, spelled_like(cells, known.toarray().ravel(), wanted[:, 0], kind == "date")


def spelled_like(cells: Any, known: np.ndarray, wanted: np.ndarray, nearest: bool = False) -> Any:
    """The `cells` whose `known` values are those `wanted`, or else those values as they are."""
    if not len(known):
        return wanted
    order = np.argsort(known, kind="stable")
    ordered = known[order]
    donors = order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)]
    return cells.take(donors) if nearest or (known[donors] == wanted).all() else wanted


def _first_filled(table: Table, column: int) -> str:
    cells = table.cells.column(column)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return ""
    texts = (str(cell.as_py()).strip() for cell in cells)
    return next((text for text in texts if text.lower() not in MISSING), "")


def _dates(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Days since 1970, or NaN for a blank. None unless all can be read, and in only one way."""
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array([*MISSING, "nat"])), None, cells)
    for zone in (None, "UTC"):
        try:
            return _days(cells.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    # Points come only with the day or the year first.
    has_points = pc.all(pc.match_substring_regex(cells, r"^\d+\.")).as_py()
    formats = DATE_FORMATS[:2] if has_points else DATE_FORMATS
    cells = pc.replace_substring_regex(cells, r",?[ T]\d\d?:\d\d.*", "")
    cells = pc.replace_substring_regex(cells, r"[-/., ]+", "-")
    parsed = (pc.strptime(cells, each, "us", error_is_null=True) for each in formats)
    readings = [_days(each) for each in parsed if each.null_count == cells.null_count]
    is_clear = readings and all(np.array_equal(r, readings[0], equal_nan=True) for r in readings)
    return readings[0] if is_clear else None


def _days(times: pa.ChunkedArray) -> np.ndarray:
    return times.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy() / MICROSECONDS_A_DAY


def _vectors(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Lists of numbers, if all are of one length."""
    try:
        widths = pc.unique(pc.list_value_length(cells).drop_null()).to_pylist()
        values = pc.list_flatten(cells).cast(pa.float64()).to_numpy()
    except pa.ArrowException:
        return None
    if len(widths) != 1 or not widths[0]:
        return None
    vectors = np.full((len(cells), widths[0]), np.nan)
    vectors[cells.is_valid().to_numpy()] = values.reshape(-1, widths[0])
    return vectors
