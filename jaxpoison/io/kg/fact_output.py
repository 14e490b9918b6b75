"""Facts as the tables that they came in, with the added ones as new rows."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxpoison._utils.files import Writers
from jaxpoison.graph.data.split import part_named
from jaxpoison.io.kg.fact_roles import FACTS, TYPES, true_rows
from jaxpoison.io.kg.triples import Source
from jaxpoison.io.tables.dialects import Dialect
from jaxpoison.io.tables.files import stem_of, suffix_of
from jaxpoison.io.tables.sheets import as_text
from jaxpoison.io.tables.table import Table
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph

TABS = Dialect("\t")


def write_table(path: Path, rows: Iterable[Sequence[object]], *more_columns: str) -> None:
    """A report of facts by name, each followed by its values for `more_columns`.

    A name that a spreadsheet would run gets a ' before it, and quote marks to say so.
    """

    def cell(value: object) -> str:
        text = str(as_text(value))
        is_quoted = text != str(value) or text.startswith('"')
        return '"' + text.replace('"', '""') + '"' if is_quoted else text

    lines = ("\t".join(map(cell, row)) + "\n" for row in [[*FACTS.required, *more_columns], *rows])
    path.write_text("".join(lines), "utf-8", newline="")


def writers(kg: KnowledgeGraph) -> Writers:
    """A file for each part and, if the facts came in one file, that one too."""
    source, write = kg.source, functools.partial(functools.partial, _write, kg)
    if not (isinstance(source, Source) and kg.extends(source.clean)):
        cells = pa.table(dict.fromkeys(FACTS.required, pa.array([], pa.string())))
        roles = {role: i for i, role in enumerate(FACTS.required)}
        blank = Table(Path("facts.tsv"), cells, roles, TABS, has_header=False)
        return {f"{part}.tsv": write(blank, None, getattr(kg, part)) for part in PARTS}
    added, tables, made = kg.train[len(source.clean.train) :], source.tables, {}
    first = tables["train"]
    came_whole = len(tables) == 1 and part_named(stem_of(first.path)) != "idx_train"
    gave_rows = any(source.rows[part][0] == "train" for part in PARTS[1:])
    suffix = suffix_of(first.path) if first.dialect or first.writer else ".parquet"
    # The names of a folder's parts must be alike for it to be read again.
    keeps_names = not came_whole and (len(tables) == len(PARTS) or stem_of(first.path).isalpha())
    for part, (given, rows) in source.rows.items():
        table, name = tables.get(given, first), part + suffix
        if part in tables:
            own = suffix_of(table.path) if table.dialect or table.writer else ".parquet"
            name = table.path.name if keeps_names and table.path.suffix else part + own
        if part == "train" and gave_rows:
            rows = np.union1d(rows, np.flatnonzero(~true_rows(table)))
        # A table that gave no rows to another part keeps them all, repeats included.
        is_intact = part in tables and not (part == "train" and gave_rows)
        made[name] = write(
            table, None if is_intact else rows, added if part == "train" else added[:0]
        )
    if came_whole and first.path.suffix:
        made[f"poisoned-{first.path.name}"] = write(first, None, added)
    return made


def _write(
    kg: KnowledgeGraph, table: Table, rows: np.ndarray | None, added: np.ndarray, path: Path
) -> None:
    heads, links, tails = added.T
    own = kg.source.entities if len(table) and isinstance(kg.source, Source) else None
    entities = pa.array(kg.entities, pa.string()) if own is None else own.cells
    values: dict[str, Any] = {
        "head": entities.take(heads),
        "relation": pa.array(kg.relations, pa.string()).take(links),
        "tail": entities.take(tails),
    }
    if own is not None and own.types is not None:
        values |= dict(zip(TYPES, map(own.types.take, (heads, tails)), strict=True))
    if len(added):
        # New rows say that they are true, and for training, as a row of the table does.
        like: dict[str, Any] = {"truth": np.flatnonzero(true_rows(table))}
        like["split"] = table.parts().get("idx_train", []) if "split" in table.roles else []
        for role in like.keys() & table.roles.keys():
            if len(like[role]):
                cells = table.cells.column(table.roles[role]).combine_chunks()
                values[role] = cells.take(np.full(len(added), like[role][0]))
    columns = {table.roles[role]: cells for role, cells in values.items()}
    (table if rows is None else table.rows(rows)).extended(len(added), columns).write(path)
