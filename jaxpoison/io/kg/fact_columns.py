"""Tables of facts: which column holds what, and the entities and relations that they name.

The thresholds by which a header or the columns' order is recognised are our own rules of thumb.
The option `columns` overrides them.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import counted, option
from jaxpoison.graph.data.split import NO, YES
from jaxpoison.io.tables.columns import Schema, compounds, plain
from jaxpoison.io.tables.table import Table, canonical

_HEADS = ("head", "subject", "source", "entity1", "from", "src", "subj", "node1", "h", "s")
_TAILS = ("tail", "object", "target", "entity2", "to", "dst", "obj", "node2", "t", "o")
_LINKS = ("relation", "predicate", "rel", "relationship", "pred", "property", "r", "p")
_KINDS = ("type", "kind", "category", "class")
FACTS = Schema(
    "columns",
    {
        "head": (*_HEADS, "head_label", *compounds([*_HEADS, "x", "start"], "id", "name")),
        "relation": (
            *_LINKS,
            *compounds(_LINKS, "label", "id", "name", "type"),
            "edge_type",
            "type",
        ),
        "tail": (*_TAILS, "tail_label", *compounds([*_TAILS, "y", "end"], "id", "name")),
        "truth": ("truth", "is_true"),
        "negated": ("negated", "is_negated", "is_false"),
        "split": ("split",),
        "head_type": compounds([*_HEADS, "x"], *_KINDS, "ns", "namespace"),
        "tail_type": compounds([*_TAILS, "y"], *_KINDS, "ns", "namespace"),
    },
    required=("head", "relation", "tail"),
    examples=("head,relation,tail", "head_type,head,relation,tail_type,tail"),
)
TYPES = ("head_type", "tail_type")
REFUTED = ("refutes", "refuted", "incorrect")
TRUE = (*YES, "+1", "pos", "positive", "supports", "supported", "correct")
FALSE = (*NO, *REFUTED, "-1", "-1.0", "neg", "negative")
DENYING = re.compile("neg|false|fake|wrong|incorrect|invalid|corrupt|refuted|^(is)?not")
TRUTH_HEADINGS = ("label", "y", "true", "correct", "valid", "isvalid", "class", "gold", "positive")
SAMPLE = 100_000  # rows from which the columns' order is told
# In fewer facts, the counts of names say little.
FEWEST = 20


def assign_roles(tables: dict[str, Table]) -> None:
    """Give the tables of a data set's parts every role that their cells show."""
    tops = [[t.text(role)[0].as_py() for role in FACTS.required] for t in tables.values() if len(t)]
    tables |= {part: _with_others(_with_header(table, tops)) for part, table in tables.items()}
    train = tables["train"]
    if train.is_by_place and not train.schema.order and (order := _order(train)) != FACTS.required:
        roles = {role: i for i, role in enumerate(order)}
        tables |= {part: t.with_roles(**roles) for part, t in tables.items() if t.is_by_place}
        train = tables["train"]
    is_unsure = not (train.has_header or train.schema.order) and len(train) > 5 * FEWEST
    if (is_unsure and _starts_apart(train)) or train.starts_by_counting():
        first = {role: train.text(role)[0].as_py() for role in FACTS.required}
        cause = "names that appear nowhere else" if _starts_apart(train) else "pandas's headings"
        raise InputError(
            f"{train.where(0)} has {cause}. If it is a header, give "
            f"{train.schema.advice(**first)}; if it is a fact, {train.own_order()}"
        )


def true_rows(table: Table) -> np.ndarray:
    """A mask. A row that says nothing is true."""
    is_true = np.ones(len(table), bool)
    for role in table.roles.keys() & {"truth", "negated"}:
        cells = pc.utf8_lower(table.text(role))
        if (row := pc.index(pc.is_in(cells, pa.array(["", *TRUE, *FALSE])), False).as_py()) >= 0:
            raise InputError(
                f"{table.where(row)} has the truth {cells[row].as_py()!r}; use 1 and -1, or true "
                f"and false. If it means something else, give {table.ignoring(table.name(role))}"
            )
        is_true &= ~pc.is_in(cells, pa.array(FALSE if role == "truth" else TRUE)).to_numpy()
    return is_true


def _starts_apart(table: Table) -> bool:
    """Whether none of the first row's names comes again."""
    pairs = [("relation", "relation"), *itertools.product(("head", "tail"), repeat=2)]
    return all(pc.index(table.text(a)[1:], table.text(b)[0]).as_py() < 0 for a, b in pairs)


def _with_header(table: Table, tops: list[list[str]]) -> Table:
    """A first row of names that never come again is a header, given one more sign of that."""
    if table.has_header or len(table) < 2 or not _starts_apart(table):
        return table
    first = [table.text(role)[0].as_py() for role in FACTS.required]
    is_known = any(len(first[i]) > 2 for i in FACTS.named(first).values()) and len(table) >= FEWEST
    is_header = is_known or tops.count(first) > 1 or table.starts_with_words()
    return table.under_first_row() if is_header or table.starts_by_counting() else table


def _with_others(table: Table) -> Table:
    """With the split and the truth, under whatever headings. Neither may go unnoticed."""
    table, headings = table.with_split_column(), table.cells.column_names
    for column in table.spare():
        values = {value.lower() for value in table.few_values(column, 8)}
        is_truth = values <= {"", *TRUE, *FALSE} or values & {*REFUTED}
        if "truth" in table.roles or not values - {""} or not is_truth:
            continue
        if not table.has_header or plain(headings[column]) in TRUTH_HEADINGS:
            table = table.with_roles(truth=column)
        elif DENYING.search(plain(headings[column])) and values & {*TRUE}:
            raise table.doubt("say which facts are false", negated=column)
        elif values & {*FALSE} and values & {*TRUE}:
            raise table.doubt("say which facts are true", truth=column)
    table.require_roles()
    kinds = [i for i in table.spare() if re.search("|".join(_KINDS), plain(headings[i]))]
    if len(kinds) == 2 and not table.roles.keys() & {*TYPES} and table.has_numbers("head"):
        raise table.doubt(
            "tell apart entities of one number", head_type=kinds[0], tail_type=kinds[1]
        )
    return table


def _order(table: Table) -> tuple[str, ...]:
    """The order of three columns, as their names show it: heads and tails draw on the same ones."""
    rows = np.arange(0, len(table), max(len(table) // SAMPLE, 1))
    names = [set(pc.unique(table.text(i).take(rows)).to_pylist()) for i in range(3)]

    def shared(relation: int) -> float:
        one, other = (each for i, each in enumerate(names) if i != relation)
        return len(one & other) / max(len(one | other), 1)

    rival = max((0, 2), key=lambda i: (shared(i) >= 0.5, -len(names[i])))
    is_unlike = shared(rival) >= max(0.5, shared(1) + 0.1)
    is_crowded = len(names[1]) > max(2 * len(names[rival]), FEWEST / 2) and shared(1) < 0.5
    if not (is_unlike or is_crowded):
        return tuple(FACTS.required)
    order = ("head", "tail", "relation") if rival else ("relation", "head", "tail")
    require(
        is_unlike and is_crowded and len(table) >= FEWEST,
        f"{table.path}: its second column has {len(names[1]):,} names, and looks less like "
        f"relations than its {'third' if rival else 'first'}, with {len(names[rival]):,}. "
        f"State the order: {option('columns', [*order])} or {option('columns', [*FACTS.required])}",
    )
    return order


class Names(NamedTuple):
    """Entities or relations, in the order of their names."""

    names: pa.Array
    ids: np.ndarray  # [roles, rows of all the tables]
    cells: pa.Array  # how the tables spell each
    types: pa.Array | None
    changes: list[str]


def entities(tables: dict[str, Table], used: np.ndarray) -> Names:
    """Those of the `used` rows. Where ids start again for each type, a name is `type:id`."""
    found = named(tables, used, "head", "tail")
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
    shared, train = cells.take(np.flatnonzero(np.diff(pairs // len(kinds)) == 0)), tables["train"]
    # A number with two types is taken as two entities. For a word, the user must say.
    are_numbers = pc.all(pc.match_substring_regex(shared, r"^\d+(\.0+)?$")).as_py()
    if not (are_numbers or train.schema.states(TYPES[0])):
        meaning = f"make two entities of {shared[0].as_py()!r}, which has two types"
        raise train.doubt(meaning, **{role: train.roles[role] for role in TYPES})
    names = pc.binary_join_element_wise(types, cells, ":")
    order = pc.sort_indices(names).to_numpy()
    every = np.zeros_like(found.ids)
    every[:, used] = np.argsort(order)[places.reshape(ids.shape)]
    changes = [*found.changes, "entities named type:id"]
    return Names(names.take(order), every, cells.take(order), types.take(order), changes)


def named(tables: dict[str, Table], used: np.ndarray, *roles: str) -> Names:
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
