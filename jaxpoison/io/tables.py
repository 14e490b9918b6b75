"""One table of a data set, from text, Parquet or a data frame, and back in the same form."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison.changes import counted
from jaxpoison.errors import InputError, naming, require
from jaxpoison.io import dialects, text
from jaxpoison.io.columns import Schema
from jaxpoison.memory import require_room

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", "")
SUFFIXES = (*TEXT_SUFFIXES, *(f"{each}.gz" for each in TEXT_SUFFIXES), ".parquet", ".pq")


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Columns as they came. `dialect` is None where they have types of their own, as in Parquet."""

    path: Path
    cells: pa.Table
    roles: Mapping[str, int]
    dialect: dialects.Dialect | None = None
    has_header: bool = True
    lines: np.ndarray | None = None
    changes: Sequence[str] = ()

    @classmethod
    def read(cls, path: Path, schema: Schema, may_stop_short: bool = False) -> Self:
        """`may_stop_short` lets a row end once it has given every role."""
        with naming(path):
            if path.suffix.lower() in (".parquet", ".pq"):
                return cls.of(path, _read_parquet(path), schema)
            head = dialects.sample(path)
            layout = dialects.sniff(head, schema.is_header, len(schema.required))
            fewest = layout.width
            if layout.has_header:
                names = layout.dialect.split(head.lines[len(layout.titles)])
                roles = schema.roles(names, ())
                fewest = 1 + max(i for i, name in enumerate(names) if name)
                fewest = 1 + max(roles.values()) if may_stop_short else fewest
            elif may_stop_short:
                fewest = len(schema.order or schema.required)
            columns, lines = text.read_columns(path, head, layout, fewest)
            table = cls(path, *_headed(columns, lines, layout, schema), layout.dialect)
        titles = [line for line in layout.titles if any(layout.dialect.split(line))]
        return dataclasses.replace(
            table,
            has_header=layout.has_header,
            lines=lines[layout.has_header :],
            changes=counted(len(titles), "title line", f"of {path.name} skipped"),
        )

    @classmethod
    def of(cls, path: Path, frame: Any, schema: Schema) -> Self:
        """From a data frame of pandas, Polars or Arrow. `path` is what errors call it."""
        try:
            cells = pa.table(frame)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(f"it is not a table with one type in each column ({error})") from error
        unnamed = [name for name in cells.column_names if name.startswith("__index_level_")]
        cells = cells.drop_columns(unnamed).replace_schema_metadata()
        names = cells.column_names
        if all(name.isdecimal() for name in names):
            return cls(path, cells, schema.roles(None, names), has_header=False)
        return cls(path, cells, schema.roles(names, ()))

    def __len__(self) -> int:
        return self.cells.num_rows

    def text(self, role: str | int) -> pa.ChunkedArray:
        """A column, by role or number, as text without outer spaces. A missing value is blank."""
        place = self.roles[role] if isinstance(role, str) else role
        if self.dialect:
            return self.cells.column(place).cast(pa.string())
        try:
            return pc.utf8_trim_whitespace(text.as_cells(self.cells.column(place)))
        except pa.ArrowException:
            kind = self.cells.field(place).type
            raise InputError(
                f"{self.path}: {self.heading(place)} holds {kind}; use columns of numbers or text"
            ) from None

    def filled(self, role: str) -> pa.ChunkedArray:
        """`text`, of a column that may have no blank."""
        cells = self.text(role)
        if (row := pc.index(cells, "").as_py()) >= 0:
            raise InputError(f"{self.where(row)} has no {role}")
        return cells

    def heading(self, column: int) -> str:
        name = self.has_header and self.cells.field(column).name
        return f"column {name!r}" if name else f"column {column + 1}"

    def where(self, row: int) -> str:
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}: {place}"

    def rows(self, numbers: np.ndarray) -> Self:
        return dataclasses.replace(self, cells=self.cells.take(numbers), lines=None)

    def extended(self, count: int, columns: Mapping[int, Any]) -> Self:
        """With `count` more rows: `columns` by number, and blanks elsewhere."""
        joined = []
        for i, old in enumerate(self.cells.columns):
            new = pa.array(columns[i]) if i in columns else pa.nulls(count, old.type)
            if self.dialect:
                new = text.as_cells(new, self.dialect)
            try:
                new = new.cast(old.type)
            except pa.ArrowException:
                # Such as fractions after whole numbers, or a name after numbers.
                old = old.cast(new.type)
            joined.append(pa.chunked_array([*old.chunks, new], old.type))
        return dataclasses.replace(self, cells=pa.table(joined, names=self.cells.column_names))

    def with_column(self, role: str, values: Any) -> Self:
        """With `values` in the role's column, which is added under that name if there is none."""
        if role in self.roles:
            place = self.roles[role]
            cells = self.cells.set_column(place, self.cells.field(place).name, values)
        else:
            place, cells = self.cells.num_columns, self.cells.append_column(role, values)
        return dataclasses.replace(self, cells=cells, roles={**self.roles, role: place})

    def write(self, path: Path) -> None:
        if self.dialect:
            header = self.cells.column_names if self.has_header else None
            text.write_text(path, self.cells, self.dialect, header)
        else:
            import pyarrow.parquet

            pyarrow.parquet.write_table(self.cells, path)


def _headed(
    columns: list[pa.ChunkedArray], lines: np.ndarray, layout: dialects.Layout, schema: Schema
) -> tuple[pa.Table, dict[str, int]]:
    """The columns under their names, without those that are wholly blank and have none."""
    first = [column[0].as_py() if len(lines) else "" for column in columns]
    blank = [
        not cell and not pc.any(pc.not_equal(it, "")).as_py()
        for cell, it in zip(first, columns, strict=True)
    ]
    if len(lines) and not schema.order:
        columns, first = (
            [x for x, gone in zip(xs, blank, strict=True) if not gone] for xs in (columns, first)
        )
    if not layout.has_header:
        roles = schema.roles(None, first)
        names = {place: role for role, place in roles.items() if role in schema.names}
        headings = [names.get(i, f"column_{i + 1}") for i in range(len(columns))]
        return pa.table(columns, names=headings), roles
    if not first[-1] and (row := pc.index(pc.not_equal(columns[-1], ""), True).as_py()) >= 0:
        raise InputError(f"line {lines[row]} has more cells than the header")
    return pa.table(columns, names=first).slice(1), schema.roles(first, ())


def _read_parquet(path: Path) -> pa.Table:
    # Imported here since it is slow to load.
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            about = file.metadata
            packed = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            needs = {"use a smaller file": packed + 24 * about.num_rows * about.num_columns}
            require_room(f"reading its {about.num_rows:,} rows", needs, on_device=False)
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is cut short, damaged or not Parquet ({error})") from error


def find(folder: Path, stem: str) -> Path | None:
    """The folder's one table with `stem` as its name, in any case."""
    wanted = {stem + suffix for suffix in SUFFIXES}
    found = sorted(p for p in folder.iterdir() if p.name.lower() in wanted and p.is_file())
    require(len(found) < 2, f"{' and '.join(map(str, found[:2]))} both exist; keep one")
    return found[0] if found else None


def suffix_of(path: Path) -> str:
    """Such as ".csv.gz"."""
    known = [each for each in SUFFIXES if each and path.name.lower().endswith(each)]
    return max(known, key=len, default=".txt")
