"""A knowledge graph: facts as ids, with the names kept."""

import copy
import dataclasses
import functools
import hashlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from jaxpoison._utils.errors import InputError, require

NamedFact = tuple[str, str, str]
HEAD, RELATION, TAIL = range(3)
PARTS = ("train", "valid", "test")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """Names, and three `[facts, 3]` arrays of head, relation and tail ids that index them."""

    entities: tuple[str, ...]
    relations: tuple[str, ...]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    # What the reader kept for the writer.
    source: Any = dataclasses.field(default=None, compare=False)
    # The parts, of "valid" and "test", that were held out of the given training facts.
    drawn: tuple[str, ...] = dataclasses.field(default=(), compare=False, kw_only=True)

    def __post_init__(self) -> None:
        for kind in ("entities", "relations"):
            object.__setattr__(self, kind, _checked_names(kind, getattr(self, kind)))
        for part in PARTS:
            object.__setattr__(self, part, self._checked_ids(part, getattr(self, part)))
        require(len(self.train), "train holds no fact")
        require(
            len(self.entities) ** 2 * len(self.relations) < 2**62,
            "there are too many entities and relations: entities² x relations must be under 4e18",
        )
        require(len(self.entities) > 1, "a knowledge graph needs at least two entities")

    def __repr__(self) -> str:
        names = ("entities", "relations", *PARTS)
        sizes = (f"{len(getattr(self, name)):,} {name}" for name in names)
        return f"KnowledgeGraph({', '.join(sizes)})"

    @classmethod
    def from_names(
        cls,
        train: Iterable[Sequence[str]],
        valid: Iterable[Sequence[str]],
        test: Iterable[Sequence[str]] = (),
    ) -> Self:
        """From (head, relation, tail) names. Ids follow the names' order, not the facts'."""
        parts = [_triples(*pair) for pair in zip(PARTS, (train, valid, test), strict=True)]
        facts = list(itertools.chain(*parts))
        entities = _distinct(fact[end] for fact in facts for end in (HEAD, TAIL))
        relations = _distinct(fact[RELATION] for fact in facts)
        ids = np.split(_look_up(facts, entities, relations), np.cumsum([*map(len, parts[:2])]))
        return cls(tuple(entities), tuple(relations), *ids)

    def ids(self, facts: Any) -> np.ndarray:
        """`[facts, 3]` ids of facts that are given by name or by id."""
        if not hasattr(facts, "dtype"):
            facts = _triples("facts", facts)
        if np.asarray(facts[:1]).dtype.kind in "UO":
            return _look_up(_triples("facts", facts), self.entities, self.relations)
        return self._checked_ids("facts", facts)

    def names(self, facts: np.ndarray) -> list[NamedFact]:
        entities, relations = self.entities, self.relations
        return [(entities[h], relations[r], entities[t]) for h, r, t in np.asarray(facts).tolist()]

    def codes(self, facts: np.ndarray) -> np.ndarray:
        """One integer for each fact of `[..., 3]`, in the order of head, relation, tail."""
        shape = (len(self.entities), len(self.relations), len(self.entities))
        return np.ravel_multi_index(tuple(np.moveaxis(facts, -1, 0)), shape)

    def in_training(self, facts: np.ndarray) -> np.ndarray:
        return among(self.codes(facts), self.training_codes)

    def with_facts(self, facts: np.ndarray) -> Self:
        """The same graph with `facts` added to its training set."""
        return self.with_training(np.concatenate([self.train, self.ids(facts)]))

    def with_training(self, facts: np.ndarray) -> Self:
        """The same graph with `facts` as its training set."""
        return self.with_parts(self.ids(facts), self.valid, self.test)

    def with_parts(self, train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> Self:
        return dataclasses.replace(self, train=train, valid=valid, test=test)

    def with_source(self, source: Any) -> Self:
        twin = copy.copy(self)
        object.__setattr__(twin, "source", source)
        return twin

    def extends(self, other: Self) -> bool:
        """Whether this is `other`, perhaps with more training facts at the end."""
        ours = self.train[: len(other.train)], self.valid, self.test
        same = map(np.array_equal, ours, (other.train, other.valid, other.test))
        return (self.entities, self.relations) == (other.entities, other.relations) and all(same)

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        """How many training facts each entity is in."""
        return np.bincount(self.train[:, ::2].ravel(), minlength=len(self.entities))

    @functools.cached_property
    def relation_counts(self) -> np.ndarray:
        return np.bincount(self.train[:, RELATION], minlength=len(self.relations))

    @functools.cached_property
    def literals(self) -> np.ndarray:
        """The entities that are RDF literals, and so can be the head of no fact."""
        is_rdf = all(name.startswith("<") for name in self.relations)
        return np.flatnonzero([name.startswith('"') for name in self.entities] if is_rdf else [])

    @functools.cached_property
    def names_digest(self) -> str:
        names = "\n".join(("\t".join(self.entities), "\t".join(self.relations)))
        return hashlib.sha256(names.encode()).hexdigest()

    @functools.cached_property
    def facts_digest(self) -> str:
        """Of the training facts, in any order."""
        return hashlib.sha256(self.training_codes.astype("<i8").tobytes()).hexdigest()

    @functools.cached_property
    def training_codes(self) -> np.ndarray:
        return np.sort(self.codes(self.train))

    def _checked_ids(self, name: str, facts: Any) -> np.ndarray:
        facts = np.asarray(facts) if len(facts) else np.zeros((0, 3), np.int32)
        require(
            facts.ndim == 2 and facts.shape[1] == 3 and facts.dtype.kind in "iu",
            f"{name} must be [facts, 3] whole numbers, not {facts.dtype}{list(facts.shape)}",
        )
        sizes = (len(self.entities), len(self.relations), len(self.entities))
        outside = (facts < 0) | (facts >= sizes)
        for row, column in np.argwhere(outside)[:1] if outside.any() else ():
            kind = "relation" if column == RELATION else "entity"
            raise InputError(
                f"row {row} of {name} has {kind} id {facts[row, column]}, "
                f"but {kind} ids run from 0 to {sizes[column] - 1}"
            )
        return facts.astype(np.int32)


def first_occurrences(values: np.ndarray) -> np.ndarray:
    """A mask of the values that have not come before."""
    # A plain sort is many times faster than a stable one, and few values repeat.
    ordered = np.sort(values)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    mask = ~among(values, repeated)
    doubtful = np.flatnonzero(~mask)
    mask[doubtful[np.unique(values[doubtful], return_index=True)[1]]] = True
    return mask


def among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Whether each value is in the sorted array `ordered`."""
    if not len(ordered):
        return np.zeros(np.shape(values), bool)
    return ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values


class _Names(tuple):
    """Names that have been checked, so that millions of them are not checked for every copy."""


def _checked_names(kind: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, _Names):
        return names
    names, breaks = tuple(names), re.compile(r"[\t\r\n]")
    for name in names:
        if not (isinstance(name, str) and name and name == name.strip()) or breaks.search(name):
            raise InputError(
                f"names of {kind} must be text without tabs, line breaks or outer spaces: {name!r}"
            )
    if len(set(names)) < len(names):
        repeated = names[first_occurrences(np.array(names)).argmin()]
        raise InputError(f"two {kind} are named {repeated!r}")
    return _Names(names)


def _triples(name: str, facts: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    facts = list(facts)
    for row, fact in enumerate(facts):
        if isinstance(fact, str) or not hasattr(fact, "__len__") or len(fact) != 3:
            raise InputError(f"row {row} of {name} is not a (head, relation, tail): {fact!r}")
    return facts


def _composed(name: Any) -> Any:
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


def _distinct(names: Iterable[str]) -> list[str]:
    """Sorted, with the first of the spellings that differ only in Unicode form."""
    return sorted({_composed(n): n for n in reversed(dict.fromkeys(names))}.values(), key=str)


class _Index(dict):
    """Ids by name, in any Unicode form."""

    @functools.cached_property
    def composed(self) -> dict[str, int]:
        return {_composed(name): i for name, i in self.items()}

    def __missing__(self, name: str) -> int:
        return self.composed[_composed(name)]


def _look_up(
    facts: Sequence[Sequence[str]], entities: Sequence[str], relations: Sequence[str]
) -> np.ndarray:
    entity, relation = (_Index(zip(it, itertools.count())) for it in (entities, relations))
    ids = np.empty((len(facts), 3), np.int32)
    for column, index in enumerate((entity, relation, entity)):
        try:
            ids[:, column] = [index[fact[column]] for fact in facts]
        except KeyError as error:
            kind = "relation" if column == RELATION else "entity"
            raise InputError(f"the data has no {kind} named {str(error.args[0])!r}") from None
    return ids
