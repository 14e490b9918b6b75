"""One table of a data set, from text, Parquet or a data frame, and back in the same form."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.logging import counted, listed, option
from jaxpoison._utils.memory import require_room
from jaxpoison.graph.data import split
from jaxpoison.io.tables import decoding, dialects, files, rdf, records, text
from jaxpoison.io.tables.columns import IGNORED, Schema, plain

NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
GLANCE = 200  # rows that are enough to rule most columns out of a role
NO_ROLES = Schema("", {}, ())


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
    schema: Schema = NO_ROLES
    writer: Callable[[Path, pa.Table, bool], None] | None = None  # for neither text nor Parquet

    @classmethod
    def read(cls, path: Path, schema: Schema, may_stop_short: bool = False) -> Self:
        """`may_stop_short` lets a row end once it has given every role that is required."""
        suffix = files.suffix_of(path).removesuffix(".gz")
        with naming(path):
            if suffix in files.PARQUET:
                return cls.of(path, _read_parquet(path), schema)
            found = decoding.read_text(path)
            head, encoding = dialects.first_lines(found), found.encoding
            start = next((line for line in head if line.strip() and line[0] != "#"), "")
            if suffix in rdf.SUFFIXES or rdf.TRIPLE.fullmatch(start):
                cells, syntax = rdf.read(found.content, path.name, suffix == ".ttl")
                return dataclasses.replace(cls.of(path, cells, schema), writer=syntax.write)
            if suffix in records.SUFFIXES or records.is_record(start):
                cells, lines = records.read(found.content)
                table = cls.of(path, cells if len(lines) else _blank(schema), schema)
                return dataclasses.replace(table, lines=lines, writer=records.write)
            content = found.content.encode()
            del found
            layout = dialects.sniff(head, encoding, schema.is_header, len(schema.required))
            fewest = layout.width
            if layout.has_header:
                names = layout.dialect.split(head[len(layout.titles)])
                fewest = 1 + max(i for i, name in enumerate(names) if name)
                roles = schema.roles(names)
                fewest = (
                    1 + max(map(roles.__getitem__, schema.required)) if may_stop_short else fewest
                )
            elif may_stop_short:
                fewest = 1 + max(map((schema.order or schema.required).index, schema.required))
            columns, lines = text.read_columns(content, layout, fewest)
            table = cls(path, *_headed(columns, lines, layout, schema), layout.dialect)
        titles = [line for line in layout.titles if any(layout.dialect.split(line))]
        changes = [f"{path.name} read as {encoding}"] * (not encoding.startswith(decoding.UTF8))
        return dataclasses.replace(
            table,
            has_header=layout.has_header,
            lines=lines[layout.has_header :],
            changes=changes + counted(len(titles), "title line", f"of {path.name} skipped"),
            schema=schema,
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
        has_header = not all(name.isdecimal() for name in names)
        return cls(path, cells, schema.roles(names), has_header=has_header, schema=schema)

    @property
    def is_by_place(self) -> bool:
        """Whether the columns got their roles from their order, and not from their headings."""
        return not (self.has_header and self.schema.is_header(self.cells.column_names))

    def spare(self) -> list[int]:
        """The columns that have no role, and of which the user has said nothing."""
        taken = {*self.roles.values(), *self.columns_named(self.schema.spared)}
        return [i for i in range(self.cells.num_columns) if i not in taken]

    def unused(self) -> list[str]:
        used = {place for role, place in self.roles.items() if not role.startswith(IGNORED)}
        return [name for i, name in enumerate(self.cells.column_names) if i not in used]

    def columns_named(self, names: Iterable[str]) -> list[int]:
        wanted = set(map(plain, names))
        return [i for i, name in enumerate(self.cells.column_names) if plain(name) in wanted]

    def with_roles(self, **roles: int) -> Self:
        return dataclasses.replace(self, roles={**self.roles, **roles})

    def require_roles(self) -> None:
        """Only a table without spare columns may rely on the usual order."""
        if self.is_by_place and not self.schema.order and self.spare():
            first = self.cells.column_names if self.has_header else self._first_row()
            raise InputError(f"{self.path}: {self.schema.unknown(first)}")

    def advice(self, **headings: str) -> str:
        """The option that gives these roles to these headings, and keeps the other roles."""
        own = {role: self.cells.field(self.roles[role]).name for role in self.schema.required}
        return self.schema.advice(**(own if self.is_by_place else {}), **headings)

    def own_order(self) -> str:
        """The option that states the order which the required columns have now."""
        return option(self.schema.option, sorted(self.schema.required, key=self.roles.__getitem__))

    def ignoring(self, *headings: str) -> str:
        return option("ignore_columns", [*self.schema.spared, *headings])

    def few_values(self, column: int, most: int) -> list[str]:
        """The column's distinct cells, or none if there are more than `most`."""
        cells = self.cells.column(column)
        if pa.types.is_nested(cells.type) or len(pc.unique(cells[:GLANCE])) > most:
            return []
        found = pc.unique(self.text(column))
        return found.to_pylist() if len(found) <= most else []

    def has_numbers(self, role: str | int) -> bool:
        """Whether the cells below the first begin with numbers, blanks aside."""
        cells = self.text(role)[1:GLANCE]
        cells = cells.filter(pc.not_equal(cells, ""))
        return bool(pc.all(pc.match_substring_regex(cells, NUMBER)).as_py())

    def starts_with_words(self) -> bool:
        """Whether the first row has a word above a column of numbers, as a header does."""
        first = pa.array(self._first_row())
        is_word = pc.and_not(
            pc.match_substring_regex(first, r"\pL"),
            pc.match_substring_regex(first, f"(?i){NUMBER}|^(na|nan|null|none)$"),
        )
        return len(self) > 5 and any(
            self.has_numbers(int(i)) for i in np.flatnonzero(is_word.to_pylist())
        )

    def under_first_row(self) -> Self:
        """With its first row as its header."""
        return dataclasses.replace(
            self,
            cells=self.cells.rename_columns(self._first_row()).slice(1),
            has_header=True,
            lines=None if self.lines is None else self.lines[1:],
            changes=[*self.changes, f"the first row of {self.path.name} read as its header"],
        )

    def with_split_column(self) -> Self:
        """With the role "split" on the column that holds a split's words, whatever its heading."""
        if "split" in self.roles:
            return self
        worded = [i for i in self.spare() if not self._starts_with_number(i)]
        most, is_part = len(split.PART_OF), split.part_named(files.stem_of(self.path)) is not None
        found = [i for i in worded if split.are_words(self.few_values(i, most), is_part)]
        require(
            len(found) < 2,
            f"{self.path}: more than one column holds a split; give "
            + " or ".join(self.advice(split=self.cells.field(i).name) for i in found),
        )
        return self.with_roles(split=found[0]) if found else self

    def parts(self) -> dict[str, np.ndarray]:
        """The rows of each part that the column of the split names."""
        advice = (
            f". If it is no split, give {self.ignoring(self.cells.field(self.roles['split']).name)}"
        )
        return split.from_words(self.text("split").to_pylist(), self.where, advice)

    def _starts_with_number(self, column: int) -> bool:
        return not len(self) or str(self.cells.column(column)[0].as_py()).lstrip("-")[:1].isdigit()

    def _first_row(self) -> list[str]:
        return [str(column[0].as_py()) for column in self.cells.columns]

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
        if self.writer:
            self.writer(path, self.cells, self.has_header)
        elif self.dialect:
            header = self.cells.column_names if self.has_header else None
            try:
                text.write_text(path, self.cells, self.dialect, header)
            except UnicodeEncodeError:
                # A new row has a name from another file, which this one's encoding lacks.
                wider = dataclasses.replace(self.dialect, encoding=decoding.UTF8_WITH_MARK)
                text.write_text(path, self.cells, wider, header)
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
        roles = schema.roles(first)
        # Under these headings, a skipped column is skipped again when the table is read back.
        names = {
            i: role if role in schema.names else f"unnamed_{i + 1}" for role, i in roles.items()
        }
        headings = [names.get(i, f"column_{i + 1}") for i in range(len(columns))]
        return pa.table(columns, names=headings), roles
    if not first[-1] and (row := pc.index(pc.not_equal(columns[-1], ""), True).as_py()) >= 0:
        raise InputError(f"line {lines[row]} has more cells than the header")
    return pa.table(columns, names=first).slice(1), schema.roles(first)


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


def _blank(schema: Schema) -> pa.Table:
    return pa.table(dict.fromkeys(schema.required, pa.array([], pa.string())))


def require_headings(
    tables: Iterable[Table], names: Iterable[str], others: Iterable[str] = ()
) -> None:
    """A misspelled option must not pass for one that took effect."""
    headings = [name for table in tables for name in table.cells.column_names]
    known = {*map(plain, headings), *map(plain, others)}
    absent = [name for name in names if plain(name) not in known]
    require(not absent, f"no column is named {listed(absent)}; there are {listed(headings, 20)}")
