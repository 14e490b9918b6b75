"""Facts from Python objects: lists, arrays, data frames and PyKEEN's factories, and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.logging import announce
from jaxpoison.graph.data.reading import as_list
from jaxpoison.io.kg import triples
from jaxpoison.io.kg.fact_columns import FACTS
from jaxpoison.io.tables.columns import Stated
from jaxpoison.io.tables.table import Table
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph
from jaxpoison.kg.data.split import sizes, tidy_parts

SUBJECT = "facts"


class _Factories(NamedTuple):
    """For each part, whether PyKEEN is to add its inverse triples."""

    inverses: tuple[bool, ...]


def from_triples(
    train: Any,
    valid: Any = None,
    test: Any = None,
    *,
    seed: int = 0,
    columns: Stated = None,
    ignore_columns: str | Sequence[str] = (),
) -> KnowledgeGraph:
    """Read lists, arrays or data frames of names, or PyKEEN's objects, whose ids are kept.

    Args:
        train: the training facts, or a whole PyKEEN `Dataset`.
        valid: the validation facts. Without them, a tenth of `train` is held out.
        test: the test facts. If `valid` is missing too, another tenth is held out.
        seed: draws the facts to hold out.
        columns: the columns' order or headings, as in `datasets.load`.
        ignore_columns: columns to leave unread.

    Returns:
        The knowledge graph. `to_pykeen` gives it back with inverse triples if it came with them.

    Example:
        >>> train = [("ann", "knows", "bo"), ("bo", "knows", "cy")]
        >>> jaxpoison.from_triples(train, valid=[("ann", "knows", "cy")], test=[])
        KnowledgeGraph(3 entities, 1 relations, 2 train, 1 valid, 0 test)
    """
    if hasattr(train, "training") and hasattr(train, "testing"):
        require(valid is None and test is None, "a PyKEEN Dataset brings its own valid and test")
        train, valid, test = train.training, train.validation, train.testing
    given = {p: it for p, it in zip(PARTS, (train, valid, test), strict=True) if it is not None}
    if all(hasattr(each, "mapped_triples") for each in given.values()):
        inverses = (getattr(each, "create_inverse_triples", False) for each in (train, valid, test))
        return _from_factories(given, seed).with_source(_Factories(tuple(inverses)))
    schema, tables = FACTS.stating(columns, as_list(ignore_columns)), {}
    for part, facts in given.items():
        with naming(part):
            tables[part] = Table.of(Path(part), _as_frame(facts), schema)
    return triples.from_tables(SUBJECT, tables, seed)


def to_pykeen(kg: KnowledgeGraph) -> tuple[Any, ...]:
    """Convert a knowledge graph to PyKEEN.

    Args:
        kg: the knowledge graph, poisoned or not.

    Returns:
        The training, validation and test `TriplesFactory`, with the ids of `kg`.
    """
    import torch
    from pykeen.triples import TriplesFactory

    maps = [{name: i for i, name in enumerate(names)} for names in (kg.entities, kg.relations)]
    parts = (torch.tensor(getattr(kg, part), dtype=torch.long) for part in PARTS)
    inverses = kg.source.inverses if isinstance(kg.source, _Factories) else (False,) * len(PARTS)
    return tuple(
        TriplesFactory(facts, maps[0], maps[1], create_inverse_triples=inverse)
        for facts, inverse in zip(parts, inverses, strict=True)
    )


def _as_frame(facts: Any) -> Any:
    if hasattr(facts, "columns"):
        return facts
    require(not isinstance(facts, str | Path), "it is a path; give that to datasets.load")
    rows = getattr(facts, "triples", facts)
    rows = rows.tolist() if hasattr(rows, "tolist") else list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return {str(key): [_text(row.get(key)) for row in rows] for key in keys}
    width = max(len(rows[0]) if rows and hasattr(rows[0], "__len__") else 0, 3)
    for number, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) != width:
            raise InputError(f"row {number + 1} is not a (head, relation, tail): {row!r:.80}")
    columns = ([_text(row[i]) for row in rows] for i in range(width))
    return {str(i): pa.array(column, pa.string()) for i, column in enumerate(columns)}


def _text(name: Any) -> str:
    return "" if name is None or (isinstance(name, float) and np.isnan(name)) else str(name)


def _from_factories(given: dict[str, Any], seed: int) -> KnowledgeGraph:
    first = given["train"]
    maps: list[Any] = [
        (getattr(f, "entity_to_id", 0), getattr(f, "relation_to_id", 0)) for f in given.values()
    ]
    if any(each != maps[0] for each in maps):
        # Factories that were made apart number the same names differently.
        named = {part: each.triples for part, each in given.items()}
        return from_triples(**named, seed=seed, columns=FACTS.required)
    counts = first.num_entities, first.real_num_relations
    names = [
        sorted(ids, key=ids.get) if ids else [*map(str, range(size))]
        for ids, size in zip(maps[0], counts, strict=True)
    ]
    parts = {part: each.mapped_triples.cpu().numpy() for part, each in given.items()}
    kg, _, changes = tidy_parts([*map(str, names[0])], [*map(str, names[1])], parts, seed)
    announce(SUBJECT, [sizes(kg), *changes])
    return kg
