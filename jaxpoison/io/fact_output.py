"""Facts as the tables that they came in, with the added ones as new rows."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxpoison.io.dialects import Dialect
from jaxpoison.io.tables import Table, suffix_of
from jaxpoison.io.triples import FACTS, STEMS, Source
from jaxpoison.kg.data import PARTS, KnowledgeGraph
from jaxpoison.storage.atomic import Writers

TABS = Dialect("\t")


def write_table(path: Path, rows: Iterable[Sequence[object]], *more_columns: str) -> None:
    """Facts by name, with tabs and a header, each followed by its values for `more_columns`."""
    names, rows = [*FACTS.required, *more_columns], list(rows)
    columns = [pa.array([str(row[i]) for row in rows], pa.string()) for i in range(len(names))]
    Table(path, pa.table(columns, names=names), {}, TABS).write(path)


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
    came_whole = len(tables) == 1 and first.path.name.split(".")[0].lower() not in STEMS["train"]
    for part, (given, rows) in source.rows.items():
        table = tables.get(given, first)
        name = part + (suffix_of(table.path) if table.dialect else ".parquet")
        if part in tables and table.path.suffix and not came_whole:
            name = table.path.name
        # A table that gave no rows to another part keeps them all, repeats included.
        is_intact = part in tables and (part != "train" or "valid" in tables)
        made[name] = write(
            table, None if is_intact else rows, added if part == "train" else added[:0]
        )
    if came_whole and first.path.suffix:
        made[f"poisoned-{first.path.name}"] = write(first, None, added)
    return made


def _write(
    kg: KnowledgeGraph, table: Table, rows: np.ndarray | None, added: np.ndarray, path: Path
) -> None:
    entities, relations = (pa.array(names, pa.string()) for names in (kg.entities, kg.relations))
    names = zip(FACTS.required, (entities, relations, entities), added.T, strict=True)
    columns = {table.roles[role]: among.take(ids) for role, among, ids in names}
    (table if rows is None else table.rows(rows)).extended(len(added), columns).write(path)
