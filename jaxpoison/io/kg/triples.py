"""Facts by name in tables: one file or three."""

import dataclasses
import re
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from jaxpoison._utils.errors import naming, require
from jaxpoison._utils.logging import announce, counted, sources, unread
from jaxpoison.graph.data import split
from jaxpoison.io.kg import fact_columns
from jaxpoison.io.kg.fact_columns import FACTS, FEWEST
from jaxpoison.io.tables import files
from jaxpoison.io.tables.columns import Schema
from jaxpoison.io.tables.decoding import read_text
from jaxpoison.io.tables.sheets import ESCAPED
from jaxpoison.io.tables.table import Table, require_headings
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph
from jaxpoison.kg.data.split import Rows, sizes, tidy_parts

PART_OF = dict(zip(split.PARTS, PARTS, strict=True))


@dataclasses.dataclass(frozen=True)
class Source:
    """What is needed to write facts back into the tables that they came in.

    Attributes:
        tables: as they came, by the part that each file gave.
        rows: for each part of the graph, its table and the rows of it.
        clean: the graph that they made.
        entities: how the tables spell each entity.
        training: the rows that were given for training, with their facts. They include repeats,
            and any facts that were then held out.
    """

    tables: Mapping[str, Table]
    rows: Rows
    clean: KnowledgeGraph
    entities: fact_columns.Names
    training: tuple[np.ndarray, np.ndarray]
    paths: Sequence[Path]
    format = "fact-tables"


def part_files(folder: Path, loosely: bool = True) -> dict[str, Path]:
    return {PART_OF[part]: path for part, path in files.part_files(folder, loosely).items()}


def read_files(
    subject: Path | None, paths: Mapping[str, Path], seed: int, schema: Schema = FACTS
) -> KnowledgeGraph:
    """From the file of each part that there is. `subject` is the file or folder that was named."""
    tables = {part: Table.read(path, schema, may_stop_short=True) for part, path in paths.items()}
    notes = files.left_unread(subject, paths.values()) if subject else []
    return from_tables(subject, tables, seed, notes)


def read_archive(path: Path) -> KnowledgeGraph:
    """A checked download that holds train.txt, valid.txt and test.txt."""
    with tarfile.open(path) as archive, tempfile.TemporaryDirectory() as folder:
        for member in archive:
            if file := archive.extractfile(member):
                Path(folder, PurePosixPath(member.name).name).write_bytes(file.read())
        return read_files(None, part_files(Path(folder)), 0)


def from_tables(
    subject: object, tables: dict[str, Table], seed: int, notes: Sequence[str] = ()
) -> KnowledgeGraph:
    """It replaces the tables in `tables` as it goes, to keep the peak of memory down."""
    require(len(tables["train"]), f"{subject}: train holds no fact")
    fact_columns.assign_roles(tables)
    require_headings(tables.values(), tables["train"].schema.spared)
    true = {part: fact_columns.true_rows(table) for part, table in tables.items()}
    used = np.concatenate([*true.values()])
    require(true["train"].any(), f"{subject}: train holds no true fact")
    entities = fact_columns.entities(tables, used)
    relations = fact_columns.named(tables, used, "relation")
    _refuse_lone_relations(tables["train"], len(relations.names), used.sum())
    edges = np.cumsum([len(table) for table in tables.values()])[:-1]
    facts = np.stack([entities.ids[0], relations.ids[0], entities.ids[1]], axis=1)
    by_table, given = dict(zip(tables, np.split(facts, edges), strict=True)), _given(tables, true)
    parts = {part: by_table[table].take(some, axis=0) for part, (table, some) in given.items()}
    changes = entities.changes + relations.changes + counted((~used).sum(), "false row", "left out")
    unused = used.sum() - sum(map(len, parts.values()))
    changes += counted(unused, "fact", "in no part of the split")
    entities, names = entities._replace(ids=np.zeros(0)), relations.names.to_pylist()
    del facts, by_table, relations
    with naming(subject):
        kg, rows, tidied = tidy_parts(entities.names.to_pylist(), names, parts, seed)
    if subject is not None:
        announce(subject, [sizes(kg), *_reading(tables), *changes, *tidied, *notes])
    rows = {
        part: (given[at][0], given[at][1][some]) if at in given else (at, some)
        for part, (at, some) in rows.items()
    }
    training, paths = (given["train"][1], parts["train"]), [t.path for t in tables.values()]
    return kg.with_source(Source(tables, rows, kg, entities, training, paths))


def _given(tables: Mapping[str, Table], true: Mapping[str, np.ndarray]) -> Rows:
    """The true rows of each part. A column of the training table gives the parts with no file."""
    given = {part: (part, np.flatnonzero(mask).astype(np.int32)) for part, mask in true.items()}
    if "split" not in tables["train"].roles:
        return given
    named = {PART_OF.get(part): rows for part, rows in tables["train"].parts().items()}
    own = given["train"][1]
    moved = {p: np.intersect1d(own, named[p]) for p in PARTS if p in named and p not in tables}
    if len(tables) == 1 and "train" in named:
        own = np.intersect1d(own, named["train"])
    moved["train"] = np.setdiff1d(own, np.concatenate([own[:0], *moved.values()]))
    return given | {part: ("train", rows) for part, rows in moved.items()}


def _refuse_lone_relations(train: Table, relations: int, facts: int) -> None:
    schema = train.schema
    same, other = train.own_order(), "state the columns' order"
    if not train.is_by_place:
        same = schema.advice(relation=train.name("relation"))
        other = f"give {schema.advice(relation='HEADING')}"
    require(
        schema.states("relation") or relations < max(facts / 2, FEWEST),
        f"{train.path}: its {facts:,} facts have {relations:,} relations. If another column holds "
        f"the relations, {other}; if this one does, give {same}",
    )


def _reading(tables: Mapping[str, Table]) -> list[str]:
    roles = {
        role: [table.name(role)]
        for table in reversed([*tables.values()])
        for role in FACTS.names
        if role in table.roles and table.has_header
    }
    places = {role: i for table in tables.values() for role, i in table.roles.items()}
    order = ", ".join(filter(FACTS.names.__contains__, sorted(places, key=places.__getitem__)))
    spare = dict.fromkeys(name for table in tables.values() for name in table.unused())
    notes = [line for table in tables.values() for line in table.changes]
    return [*(sources(roles) or [f"columns read as {order}"]), *notes, *unread("column", [*spare])]


def read_facts(path: Path) -> list[list[str]]:
    """Head, relation and tail names, in the order of a file such as `targets.tsv`."""
    table = Table.read(path, FACTS, may_stop_short=True)
    table.require_roles()
    columns = (table.filled(role).to_pylist() for role in FACTS.required)
    facts = [*map(list, zip(*columns, strict=True))]
    if table.dialect and table.lines is not None:
        # Quote marks tell a name that was kept from being a formula from one that begins with '.
        lines = re.split(r"\r\n?|\n", read_text(path).content)
        for fact, number in zip(facts, table.lines, strict=True):
            for i, cell in enumerate(lines[number - 1].split("\t")[:3]):
                fact[i] = fact[i][cell.startswith('"') and bool(ESCAPED.match(fact[i])) :]
    return facts
