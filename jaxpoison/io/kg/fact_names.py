"""From the cells of tables of facts to entities and relations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import counted
from jaxpoison.io.kg.fact_roles import TYPES
from jaxpoison.io.tables.names import canonical
from jaxpoison.io.tables.table import Table


class Names(NamedTuple):
    """Entities or relations, in the order of their names."""

    names: pa.Array
    ids: np.ndarray  # [roles, rows of all the tables]
    cells: pa.Array  # how the tables spell each
    types: pa.Array | None
    changes: list[str]


def entities(tables: dict[str, Table], used: np.ndarray) -> Names:
    """Those of the `used` rows. Where ids start again for each type, a name is `type:id`."""
    found = _names(tables, used, "head", "tail")
    if not all(role in table.roles for table in tables.values() for role in TYPES):
        return found
    kinds, codes = _encoded(tables, TYPES, may_be_blank=True)
    codes, ids = codes[:, used], found.ids[:, used].astype(np.int64)
    if kinds[0].as_py() == "":
        # A row that gives no type means the one that the id has elsewhere.
        usual = np.zeros(len(found.names), codes.dtype)
        np.maximum.at(usual, ids, codes)
        codes = np.where(codes, codes, usual[ids])
    pairs, places = np.unique(ids * len(kinds) + codes, return_inverse=True)
    cells, types = found.names.take(pairs // len(kinds)), kinds.take(pairs % len(kinds))
    if len(pairs) == len(found.names):
        return found._replace(types=types)
    _require_apart(tables["train"], cells.take(np.flatnonzero(np.diff(pairs // len(kinds)) == 0)))
    names = pc.binary_join_element_wise(types, cells, ":")
    order = pc.sort_indices(names).to_numpy()
    every = np.zeros_like(found.ids)
    every[:, used] = np.argsort(order)[places.reshape(ids.shape)]
    changes = [*found.changes, "entities named type:id"]
    return Names(names.take(order), every, cells.take(order), types.take(order), changes)


def relations(tables: dict[str, Table], used: np.ndarray) -> Names:
    return _names(tables, used, "relation")


def _require_apart(table: Table, shared: pa.Array) -> None:
    """One number under two types is two things. One word may be a thing of two types."""
    headings = {role: table.cells.field(table.roles[role]).name for role in TYPES}
    is_stated = TYPES[0] in (*table.schema.order, *table.schema.headings)
    require(
        is_stated or pc.all(pc.match_substring_regex(shared, r"^\d+(\.0+)?$")).as_py(),
        f"{table.path}: {shared[0].as_py()!r} has two types. If it is two entities, give "
        f"{table.advice(**headings)}; if it is one, {table.ignoring(*headings.values())}",
    )


def _names(tables: dict[str, Table], used: np.ndarray, *roles: str) -> Names:
    """Each name goes by its commonest spelling in the table of training facts, if it is there."""
    names, ids = _encoded(tables, roles)
    keys, merged = canonical(names), 0
    if keys is not names or not used.all():
        counts = np.bincount(ids[:, used].ravel(), minlength=len(names))
        in_train = np.bincount(ids[:, : len(tables["train"])].ravel(), minlength=len(names))
        order = np.lexsort((-counts, -in_train, counts == 0))
        usual = order[pc.index_in(keys, keys.take(order)).to_numpy()]
        is_kept = (usual == np.arange(len(names))) & (counts > 0)
        names, ids = names.filter(is_kept), (np.cumsum(is_kept, dtype=np.int32) - 1)[usual][ids]
        merged = int(np.count_nonzero(counts)) - len(names)
    return Names(names, ids, names, None, counted(merged, "other spelling", "of a name merged"))


def _encoded(
    tables: dict[str, Table], roles: tuple[str, ...], may_be_blank: bool = False
) -> tuple[pa.Array, np.ndarray]:
    """The sorted cells of the columns of `roles`, and `[roles, rows]` places among them.

    It replaces the text in `tables` by those places, to keep the peak of memory down.
    """
    read = Table.text if may_be_blank else Table.filled
    chunks = [c for role in roles for table in tables.values() for c in read(table, role).chunks]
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
