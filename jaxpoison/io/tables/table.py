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
from jaxpoison.graph.data.reading import columns_option
from jaxpoison.io.tables import decoding, files, rdf, records, text
from jaxpoison.io.tables.columns import IGNORED, OURS, Schema, plain

NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
SAMPLE_ROWS = 200  # enough to rule most columns out of a role
NO_ROLES = Schema("", {}, ())


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Columns as they came. `dialect` is None where they have types of their own, as in Parquet."""

    path: Path
    cells: pa.Table
    roles: Mapping[str, int]
    dialect: text.Dialect | None = None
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
            head, encoding = text.first_lines(found), found.encoding
            start = next((line for line in head if line.strip() and line[0] != "#"), "")
            if suffix in rdf.SUFFIXES or rdf.TRIPLE.fullmatch(start):
                cells, writer = rdf.read(found.content, path.name, suffix)
                return cls.of(path, cells, schema, writer=writer)
            if suffix in records.SUFFIXES or records.is_record(start):
                cells, lines = records.read(found.content)
                cells = cells if len(lines) else cls.blank(path, schema.required).cells
                return cls.of(path, cells, schema, lines=lines, writer=records.write)
            content = found.content.encode()
            del found
            layout = text.sniff(head, encoding, schema.is_header, len(schema.required))
            dialect, titles, has_header, fewest = layout
            names = dialect.split(head[len(titles)]) if has_header else []
            order = schema.order or schema.required
            roles = schema.roles(names) if has_header else {r: i for i, r in enumerate(order)}
            if may_stop_short:
                fewest = 1 + max(roles[role] for role in schema.required)
            elif has_header:
                fewest = 1 + max(i for i, name in enumerate(names) if name)
            columns, lines = text.read_columns(content, layout, fewest)
            cells, roles = _headed(columns, lines, has_header, schema)
        skipped = sum(any(dialect.split(line)) for line in titles)
        changes = [f"{path.name} read as {encoding}"] * (not encoding.startswith(decoding.UTF8))
        changes += counted(skipped, "title line", f"of {path.name} skipped")
        return cls(path, cells, roles, dialect, has_header, lines[has_header:], changes, schema)

    @classmethod
    def of(cls, path: Path, frame: Any, schema: Schema, **rest: Any) -> Self:
        """From a data frame of pandas, Polars or Arrow. `path` is what errors call it."""
        try:
            # Arrow drops a pandas index that counts the rows, even a named one.
            named = getattr(getattr(frame, "index", None), "name", None)
            cells = pa.Table.from_pandas(frame, preserve_index=True) if named else pa.table(frame)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(f"it is not a table with one type in each column ({error})") from error
        unnamed = [name for name in cells.column_names if name.startswith("__index_level_")]
        cells = cells.drop_columns(unnamed).replace_schema_metadata()
        names = cells.column_names
        has_header = not all(name.isdecimal() for name in names)
        return cls(path, cells, schema.roles(names), has_header=has_header, schema=schema, **rest)

    @classmethod
    def blank(cls, path: Path, roles: Sequence[str], *others: str) -> Self:
        """A text table without rows, with a column for each role and then for each of `others`."""
        names = [*(_own_heading(role, others) for role in roles), *others]
        cells = pa.table([pa.array([], pa.string())] * len(names), names)
        dialect = text.Dialect("\t" if path.suffix == ".tsv" else ",")
        return cls(path, cells, {role: i for i, role in enumerate(roles)}, dialect, False)

    @property
    def suffix(self) -> str:
        """That of a file in its form. Data frames become Parquet."""
        return files.suffix_of(self.path) if self.dialect or self.writer else ".parquet"

    def name(self, role: str | int) -> str:
        """A column's heading, by role or number."""
        return self.cells.field(self.place(role)).name

    def place(self, role: str | int) -> int:
        return self.roles[role] if isinstance(role, str) else role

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
        own = {role: self.name(role) for role in self.schema.required}
        return self.schema.advice(**(own if self.is_by_place else {}) | headings)

    def own_order(self) -> str:
        """The option that states the order which the required columns have now."""
        return option(self.schema.option, sorted(self.schema.required, key=self.roles.__getitem__))

    def ignoring(self, *headings: str) -> str:
        return columns_option("ignore_columns", [*self.schema.ignored, *headings])

    def few_values(self, column: int, most: int) -> list[str]:
        """The column's distinct cells, or none if there are more than `most`."""
        cells = self.cells.column(column)
        if pa.types.is_nested(cells.type) or len(pc.unique(cells[:SAMPLE_ROWS])) > most:
            return []
        found = pc.unique(self.text(column))
        return found.to_pylist() if len(found) <= most else []

    def has_numbers(self, role: str | int) -> bool:
        """Whether the cells below the first begin with numbers, blanks aside."""
        cells = self.text(role)[1:SAMPLE_ROWS]
        cells = cells.filter(pc.not_equal(cells, ""))
        return bool(pc.all(pc.match_substring_regex(cells, NUMBER)).as_py())

    def starts_with_words(self) -> bool:
        """Whether the first row has a word above a column of numbers, as a header does."""
        first = pa.array(self._first_row())
        is_word = pc.and_not(
            pc.match_substring_regex(first, r"\pL"),
            pc.match_substring_regex(first, f"(?i){NUMBER}|^(na|nan|null|none)$"),
        )
        return len(self) > 5 and any(map(self.has_numbers, pc.indices_nonzero(is_word).to_pylist()))

    def starts_by_counting(self) -> bool:
        """Whether the first row is 0, 1 and so on, as pandas heads columns that have no names."""
        is_open = self.dialect and len(self) > 1 and not (self.has_header or self.schema.order)
        return bool(is_open) and self._first_row() == [*map(str, range(self.cells.num_columns))]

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
        if self.schema.states("split"):
            return self
        free = [self.roles["split"]] if "split" in self.roles else self.spare()
        for i in {*free} & {*self.columns_named(["split", "fold", "partition", "subset"])}:
            if {*self.few_values(i, 4)} - {""} == {*split.NUMBERED}:
                raise self.doubt("hold 0, 1 and 2 for train, val and test", split=i)
        if "split" in self.roles:
            return self
        most, is_part = len(split.PART_OF), self._is_part()
        words = {i: self.few_values(i, most) for i in free if not self._starts_with_number(i)}
        found = [i for i in words if split.are_words(words[i], is_part)]
        self.require_one("split", found, "more than one column holds a split")
        for i in found if self.has_header and self.schema.option and not is_part else ():
            if "idx_train" not in map(split.part_named, words[i]):
                raise self.doubt("give a split without a training part", split=i)
        return self.with_roles(split=found[0]) if found else self

    def require_one(self, role: str, columns: Sequence[int], cause: str) -> None:
        """Ask which of several `columns` has the role."""
        advice = " or ".join(self.advice(**{role: self.name(column)}) for column in columns)
        require(len(columns) < 2, f"{self.path}: {cause}; give {advice}")

    def doubt(self, meaning: str, **roles: int) -> InputError:
        """The error for columns that may have these roles, or none."""
        names = {role: self.name(column) for role, column in roles.items()}
        other = self.ignoring(*names.values())
        if "label" in self.roles:
            other = columns_option("keep_columns", [*self.schema.kept, *names.values()])
        return InputError(
            f"{self.path}: the column {' or '.join(map(repr, names.values()))} may {meaning}. "
            f"If so, give {self.advice(**names)}; if not, {other}"
        )

    def parts(self) -> split.Parts:
        """The rows of each part that the column of the split names."""
        words = self.text("split").to_pylist()
        is_numbered = {*split.NUMBERED} <= {*words} or self._is_part()
        known = split.PART_OF | (split.NUMBERED if is_numbered else {})
        advice = f". If it is no split, give {self.ignoring(self.name('split'))}"
        return split.from_words(words, self.where, advice, known)

    def _is_part(self) -> bool:
        """Whether it is a file such as train.csv, whose rows may all be of one part."""
        return split.part_named(files.stem_of(self.path)) is not None

    def _starts_with_number(self, column: int) -> bool:
        return not len(self) or str(self.cells.column(column)[0].as_py()).lstrip("-")[:1].isdigit()

    def _first_row(self) -> list[str]:
        return [str(column[0].as_py()) for column in self.cells.columns]

    def __len__(self) -> int:
        return self.cells.num_rows

    def text(self, role: str | int) -> pa.ChunkedArray:
        """A column, by role or number, as text without outer spaces. A missing value is blank."""
        place = self.place(role)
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
        name = self.has_header and self.name(column)
        return f"column {name!r}" if name else f"column {column + 1}"

    def where(self, row: int | np.integer) -> str:
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}: {place}"

    def rows(self, numbers: np.ndarray) -> Self:
        return dataclasses.replace(self, cells=self.cells.take(numbers), lines=None)

    def without(self, rows: np.ndarray) -> Self:
        kept = ~np.isin(np.arange(len(self)), rows)
        return dataclasses.replace(self, cells=self.cells.filter(kept), lines=None)

    def extended(self, count: int, columns: Mapping[int, Any]) -> Self:
        """With `count` more rows: `columns` by number, and blanks elsewhere."""
        joined = [
            self._joined(old, columns.get(i, pa.nulls(count, old.type)))
            for i, old in enumerate(self.cells.columns)
        ]
        return dataclasses.replace(self, cells=pa.table(joined, names=self.cells.column_names))

    def with_cells(self, column: int, rows: np.ndarray, values: Any) -> Self:
        """With `values` in place of some rows' cells in one column."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        cells = self._joined(self.cells.column(column), values).take(order)
        return self.with_column(column, cells)

    def _joined(self, old: pa.ChunkedArray, values: Any) -> pa.ChunkedArray:
        """A column followed by `values`, in the column's own type if that can hold them."""
        new = text.as_cells(pa.array(values), self.dialect) if self.dialect else pa.array(values)
        try:
            new = new.cast(old.type)
        except pa.ArrowException:
            # Such as fractions after whole numbers, or a name after numbers.
            old = old.cast(new.type)
        return pa.chunked_array([*old.chunks, new], old.type)

    def with_column(self, role: str | int, values: Any) -> Self:
        """With `values` in a column, by role or number. A new role adds a column of that name."""
        if isinstance(role, str) and role not in self.roles:
            cells = self.cells.append_column(_own_heading(role, self.cells.column_names), values)
            roles = {**self.roles, role: self.cells.num_columns}
            return dataclasses.replace(self, cells=cells, roles=roles)
        cells = self.cells.set_column(self.place(role), self.name(role), values)
        return dataclasses.replace(self, cells=cells)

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


def _own_heading(role: str, taken: Iterable[str]) -> str:
    return OURS + role if plain(role) in map(plain, taken) else role


def _headed(
    columns: list[pa.ChunkedArray], lines: np.ndarray, has_header: bool, schema: Schema
) -> tuple[pa.Table, dict[str, int]]:
    """The columns under their names, without those that are wholly blank and have none."""
    if len(lines) and not schema.order:
        columns = [it for it in columns if it[0].as_py() or pc.any(pc.not_equal(it, "")).as_py()]
    first = [column[0].as_py() if len(lines) else "" for column in columns]
    if not has_header:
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


def require_headings(
    tables: Iterable[Table], names: Iterable[str], others: Iterable[str] = ()
) -> None:
    """A misspelled option must not pass for one that took effect."""
    headings = [name for table in tables for name in table.cells.column_names]
    known = {*map(plain, headings), *map(plain, others)}
    absent = [name for name in names if plain(name) not in known]
    require(not absent, f"no column is named {listed(absent)}; there are {listed(headings, 20)}")


def canonical(names: Any) -> Any:
    """One form for all the spellings of each name.

    Programs differ in whether an accent is a character of its own and whether a space may break,
    and save 1 as 1.0 in any column that has had a gap.
    """
    if not pc.all(pc.string_is_ascii(names), min_count=0).as_py():
        names = pc.replace_substring(pc.utf8_normalize(names, "NFD"), "\N{NO-BREAK SPACE}", " ")
    if pc.any(pc.ends_with(names, "0")).as_py() and pc.any(pc.match_substring(names, ".0")).as_py():
        names = pc.replace_substring_regex(names, r"^(-?\d+)\.0+$", r"\1")
    return names


def places(names: Any, ids: Any) -> np.ndarray:
    """Where each of `names` first stands among `ids`, in any spelling; -1 if it is not there."""
    return pc.index_in(canonical(names), canonical(ids)).fill_null(-1).to_numpy()
