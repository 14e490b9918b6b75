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
    """Named entities and relations, and three sets of facts about them.

    Build one with `from_triples`, `datasets.load` or `KnowledgeGraph.from_names`.

    Attributes:
        entities: the entities' names, by id.
        relations: the relations' names, by id.
        train: `[facts, 3]` ids of the training facts' heads, relations and tails.
        valid: the same for the validation facts.
        test: the same for the test facts.
        source: what the reader kept so that the facts can be written back in the same form.
        drawn: the parts, of "valid" and "test", that were held out of the given training facts.
    """

    entities: tuple[str, ...]
    relations: tuple[str, ...]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    source: Any = dataclasses.field(default=None, compare=False)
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
        """Build a knowledge graph from facts by name.

        Args:
            train: the training facts, each as (head, relation, tail).
            valid: the validation facts.
            test: the test facts.

        Returns:
            The graph. Its ids follow the sorted names, whatever the order of the facts.
        """
        parts = [_triples(*pair) for pair in zip(PARTS, (train, valid, test), strict=True)]
        facts = list(itertools.chain(*parts))
        entities = _distinct(fact[end] for fact in facts for end in (HEAD, TAIL))
        relations = _distinct(fact[RELATION] for fact in facts)
        ids = np.split(_look_up(facts, entities, relations), np.cumsum([*map(len, parts[:2])]))
        return cls(tuple(entities), tuple(relations), *ids)

    def ids(self, facts: Any) -> np.ndarray:
        """Look up facts.

        Args:
            facts: (head, relation, tail) names, or ids, which are checked.

        Returns:
            `[facts, 3]` ids. An unknown name or id raises an `InputError`.
        """
        if not hasattr(facts, "dtype"):
            facts = _triples("facts", facts)
        if np.asarray(facts[:1]).dtype.kind in "UO":
            return _look_up(_triples("facts", facts), self.entities, self.relations)
        return self._checked_ids("facts", facts)

    def names(self, facts: np.ndarray) -> list[NamedFact]:
        """Name facts.

        Args:
            facts: `[facts, 3]` ids.

        Returns:
            A (head, relation, tail) of names for each.
        """
        entities, relations = self.entities, self.relations
        return [(entities[h], relations[r], entities[t]) for h, r, t in np.asarray(facts).tolist()]

    def codes(self, facts: np.ndarray) -> np.ndarray:
        """Give each fact one integer, so that facts can be sorted and compared.

        Args:
            facts: `[..., 3]` ids.

        Returns:
            `[...]` integers, which sort by head, then relation, then tail.
        """
        shape = (len(self.entities), len(self.relations), len(self.entities))
        return np.ravel_multi_index(tuple(np.moveaxis(facts, -1, 0)), shape)

    def in_training(self, facts: np.ndarray) -> np.ndarray:
        """Tell which facts are training facts.

        Args:
            facts: `[..., 3]` ids.

        Returns:
            `[...]` booleans.
        """
        return among(self.codes(facts), self.training_codes)

    def with_facts(self, facts: np.ndarray) -> Self:
        """Add training facts.

        Args:
            facts: by name or by id.

        Returns:
            A copy of the graph with `facts` after its own training facts.
        """
        return self.with_training(np.concatenate([self.train, self.ids(facts)]))

    def with_training(self, facts: np.ndarray) -> Self:
        """Replace the training facts, for example to delete some.

        Args:
            facts: by name or by id.

        Returns:
            A copy of the graph with `facts` as its training set.
        """
        return self.with_parts(self.ids(facts), self.valid, self.test)

    def with_parts(self, train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> Self:
        """Replace all three sets of facts.

        Args:
            train: `[facts, 3]` ids of the training facts.
            valid: those of the validation facts.
            test: those of the test facts.

        Returns:
            A copy of the graph with the same names.
        """
        return dataclasses.replace(self, train=train, valid=valid, test=test)

    def with_source(self, source: Any) -> Self:
        """Attach what a reader kept for its writer.

        Args:
            source: the new value of `source`.

        Returns:
            A copy of the graph, which shares its arrays.
        """
        twin = copy.copy(self)
        object.__setattr__(twin, "source", source)
        return twin

    def edits(self, clean: Self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Compare the training facts with those of the graph that was read.

        Args:
            clean: the graph as it was read.
            rows: `[rows, 3]` ids of the facts in its training file, repeats included.

        Returns:
            A mask of the `rows` whose fact was deleted, and the `[facts, 3]` ids that were added.
            None if the names, the validation facts or the test facts differ too.
        """
        same = map(np.array_equal, (self.valid, self.test), (clean.valid, clean.test))
        if (self.entities, self.relations) != (clean.entities, clean.relations) or not all(same):
            return None
        is_old = clean.in_training(self.train) & first_occurrences(self.codes(self.train))
        return clean.in_training(rows) & ~self.in_training(rows), self.train[~is_old]

    @functools.cached_property
    def degrees(self) -> np.ndarray:
        """How many training facts each entity is in."""
        return np.bincount(self.train[:, ::2].ravel(), minlength=len(self.entities))

    @functools.cached_property
    def relation_counts(self) -> np.ndarray:
        """How many training facts each relation is in."""
        return np.bincount(self.train[:, RELATION], minlength=len(self.relations))

    @functools.cached_property
    def literals(self) -> np.ndarray:
        """The entities that are RDF literals, and so can be the head of no fact."""
        is_rdf = all(name.startswith("<") for name in self.relations)
        return np.flatnonzero([name.startswith('"') for name in self.entities] if is_rdf else [])

    @functools.cached_property
    def names_digest(self) -> str:
        """A SHA-256 of the names, by which a saved victim recognises its data."""
        names = "\n".join(("\t".join(self.entities), "\t".join(self.relations)))
        return hashlib.sha256(names.encode()).hexdigest()

    @functools.cached_property
    def facts_digest(self) -> str:
        """A SHA-256 of the training facts, whatever their order."""
        return hashlib.sha256(self.training_codes.astype("<i8").tobytes()).hexdigest()

    @functools.cached_property
    def training_codes(self) -> np.ndarray:
        """The sorted `codes` of the training facts."""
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


def _look_up(
    facts: Sequence[Sequence[str]], entities: Sequence[str], relations: Sequence[str]
) -> np.ndarray:
    ids = np.empty((len(facts), 3), np.int32)
    for column, names in enumerate((entities, relations, entities)):
        index, given = dict(zip(names, itertools.count())), [fact[column] for fact in facts]
        if unknown := [name for name in given if name not in index]:
            composed = dict(zip(map(_composed, names), itertools.count()))
            index |= {name: composed.get(_composed(name), -1) for name in unknown}
        ids[:, column] = [index[name] for name in given]
    for row, column in np.argwhere(ids < 0)[:1].tolist():
        kind = "relation" if column == RELATION else "entity"
        raise InputError(f"the data has no {kind} named {str(facts[row][column])!r}")
    return ids
