"""Writing facts back into the tables that they came in, changing only what was edited."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxpoison._utils.files import Writers
from jaxpoison.graph.data.split import part_named
from jaxpoison.io.kg.fact_columns import FACTS, TYPES, true_rows
from jaxpoison.io.kg.triples import Source
from jaxpoison.io.tables.files import stem_of
from jaxpoison.io.tables.sheets import as_text
from jaxpoison.io.tables.table import Table
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph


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
    """A writer for each part's file and, if the facts came in one file, for that one too."""
    source, write = kg.source, functools.partial(functools.partial, _write, kg)
    edits = isinstance(source, Source) and kg.edits(source.clean, source.training[1])
    if not edits:
        blank = Table.blank(Path("facts.tsv"), FACTS.required)
        return {f"{part}.tsv": write(blank, np.arange(0), getattr(kg, part)) for part in PARTS}
    (is_deleted, added), (training, facts), tables = edits, source.training, source.tables
    first, deleted, made = tables["train"], training[is_deleted], {}
    came_whole = len(tables) == 1 and part_named(stem_of(first.path)) != "idx_train"
    # The names of a folder's parts must be alike for it to be read again.
    keeps_names = not came_whole and (len(tables) == len(PARTS) or stem_of(first.path).isalpha())
    kept = whole = np.delete(np.arange(len(first)), deleted)
    if any(source.rows[part][0] == "train" for part in PARTS[1:]):
        # Its validation or test rows go to files of their own. False rows stay.
        is_training = source.clean.in_training(facts) & ~is_deleted
        kept = np.union1d(training[is_training], np.flatnonzero(~true_rows(first)))
    for part, (given, rows) in source.rows.items():
        table, is_own = tables.get(given, first), part in tables
        has_name = is_own and keeps_names and table.path.suffix
        name = table.path.name if has_name else part + table.suffix
        rows = np.arange(len(table)) if is_own else rows
        made[name] = write(table, kept, added) if part == "train" else write(table, rows, added[:0])
    if came_whole and first.path.suffix:
        made[f"poisoned-{first.path.name}"] = write(first, whole, added)
    return made


def _write(
    kg: KnowledgeGraph, table: Table, rows: np.ndarray, added: np.ndarray, path: Path
) -> None:
    """Write some `rows` of `table`, and then a row for each `added` fact."""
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
    # New rows copy their truth and their split from the first true row and the first training row.
    like: dict[str, Any] = dict.fromkeys(["truth", "negated"], np.flatnonzero(true_rows(table)))
    if len(added) and "split" in table.roles:
        like["split"] = table.parts().get("idx_train", [])
    for role in like.keys() & table.roles.keys():
        if len(like[role]):
            cells = table.cells.column(table.roles[role]).combine_chunks()
            values[role] = cells.take(np.full(len(added), like[role][0]))
    columns = {table.roles[role]: cells for role, cells in values.items()}
    kept = table if len(rows) == len(table) else table.rows(rows)
    kept.extended(len(added), columns).write(path)
