"""Facts by name in tables: one file or three."""

import dataclasses
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison.changes import announce, counted
from jaxpoison.errors import InputError, naming, require
from jaxpoison.io.columns import Schema, Stated
from jaxpoison.io.tables import Table, find
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.splitting import Rows, tidy_parts

FACTS = Schema(
    "columns",
    {
        "head": ("head", "subject", "source", "head_label", "entity1", "from", "h", "s"),
        "relation": ("relation", "predicate", "rel", "relation_label", "relationship", "r", "p"),
        "tail": ("tail", "object", "target", "tail_label", "entity2", "to", "t", "o"),
    },
    required=("head", "relation", "tail"),
)
STEMS = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation", "dev"),
    "test": ("test", "testing"),
}


@dataclasses.dataclass(frozen=True)
class Source:
    """The tables as they came, which of their rows each part is, and the graph that they made."""

    tables: Mapping[str, Table]
    rows: Rows
    clean: KnowledgeGraph


def part_files(folder: Path) -> dict[str, Path]:
    found = {part: [find(folder, stem) for stem in stems] for part, stems in STEMS.items()}
    return {part: next(filter(None, paths)) for part, paths in found.items() if any(paths)}


def read_files(
    subject: object, paths: Mapping[str, Path], seed: int, columns: Stated = None
) -> KnowledgeGraph:
    """From the file of each part that there is. `subject` is what messages call them."""
    schema = FACTS.stating(columns)
    tables = {part: Table.read(path, schema, may_stop_short=True) for part, path in paths.items()}
    return from_tables(subject, tables, seed, order_is_known=bool(columns))


def read_archive(path: Path) -> KnowledgeGraph:
    """A checked download that holds train.txt, valid.txt and test.txt."""
    with tarfile.open(path) as archive, tempfile.TemporaryDirectory() as folder:
        for member in archive:
            if file := archive.extractfile(member):
                Path(folder, PurePosixPath(member.name).name).write_bytes(file.read())
        return read_files(None, part_files(Path(folder)), 0)


def from_tables(
    subject: object, tables: dict[str, Table], seed: int, order_is_known: bool
) -> KnowledgeGraph:
    """It replaces the text in `tables` by ids as it goes, to keep the peak of memory down."""
    entities, ends = _encoded(tables, "head", "tail")
    relations, (links,) = _encoded(tables, "relation")
    edges = np.cumsum([len(table) for table in tables.values()])[:-1]
    facts = np.stack([ends[0], links, ends[1]], axis=1)
    given = dict(zip(tables, np.split(facts, edges), strict=True))
    changes = [line for table in tables.values() for line in table.changes]
    train = tables["train"]
    if not (order_is_known or train.has_header):
        changes += _doubts(train, given["train"], entities, relations)
    spare = train.cells.num_columns - len(FACTS.required)
    with naming(subject):
        kg, rows, tidied = tidy_parts(entities.to_pylist(), relations.to_pylist(), given, seed)
    if subject is not None:
        announce(subject, [*changes, *counted(spare, "column", "not used"), *tidied])
    return kg.with_source(Source(tables, rows, kg))


def _encoded(tables: dict[str, Table], *roles: str) -> tuple[pa.Array, np.ndarray]:
    """The sorted names in the columns of `roles`, and `[roles, rows]` places among them."""
    chunks = [c for role in roles for t in tables.values() for c in t.filled(role).chunks]
    encoded = pa.chunked_array(chunks, pa.string()).dictionary_encode().combine_chunks()
    del chunks
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    names, ranks = encoded.dictionary.take(order), np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    ids, start = ranks[encoded.indices.to_numpy()].reshape(len(roles), -1), 0
    broken = pc.match_substring_regex(names, r"[\t\r\n]").to_numpy(zero_copy_only=False)
    for part, table in tables.items():
        own, start = ids[:, start : start + len(table)], start + len(table)
        for row in np.flatnonzero(broken[own].any(axis=0))[:1] if broken.any() else ():
            raise InputError(f"{table.where(row)} has a tab or a line break inside a name")
        for role, column in zip(roles, own, strict=True) if table.dialect else ():
            tables[part] = tables[part].with_column(
                role, pa.DictionaryArray.from_arrays(column, names)
            )
    return names, ids


def _doubts(table: Table, facts: np.ndarray, entities: pa.Array, relations: pa.Array) -> list[str]:
    """Look for signs that a table without a header is not head, relation and tail."""
    counts = [np.bincount(facts[:, i], minlength=len(entities)) for i in range(3)]
    is_head = pc.is_in(relations, entities.filter(counts[0][: len(entities)] > 0))
    require(
        2 * is_head.true_count <= len(relations) or (counts[0] * counts[2]).any(),
        f"{table.path}: its second column names what its first does, and its third never does. "
        "State their order, as in --columns head,tail,relation",
    )
    if len(facts) < 100:
        return []
    (head, relation, tail), degrees = facts[0], counts[0] + counts[2]
    is_alone = degrees[head] == degrees[tail] == counts[1][relation] == 1
    doubt = "its first line read as a fact, though its names appear nowhere else; is it a header?"
    return [doubt] * bool(is_alone)


def read_facts(path: Path) -> list[list[str]]:
    """Head, relation and tail names, in the order of the file."""
    table = Table.read(path, FACTS, may_stop_short=True)
    columns = (table.filled(role).to_pylist() for role in FACTS.required)
    return [*map(list, zip(*columns, strict=True))]
