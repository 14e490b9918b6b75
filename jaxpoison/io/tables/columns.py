"""Which column of a table holds what: by its header, or as the user states it."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import listed, option
from jaxpoison.graph.data.reading import columns_option

Stated = str | Sequence[str] | Mapping[str, str] | None
REST, IGNORED = "...", "-"
OURS = "jaxpoison_"  # before the heading of a column that we add, if the user has one of its name
# What pandas and R call a column without a heading, and what we call a skipped one.
UNNAMED = re.compile(r"(unnamed\d*)?")


@functools.lru_cache(4096)  # telling a header asks this of the same few names many times
def plain(name: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def compounds(firsts: Iterable[str], *seconds: str) -> tuple[str, ...]:
    return tuple(f"{first}_{second}" for second in seconds for first in firsts)


@dataclasses.dataclass(frozen=True)
class Schema:
    """The roles of one kind of table.

    Attributes:
        option: the argument through which users state the columns.
        names: the headings that give each role, the surest first.
        examples: orders that a table without a header may have.
        order: the role of each column, if the user has stated it.
        headings: the heading of each role, as far as the user has stated it.
        ignored, kept: the headings that the user wants left unread, and read as features.
    """

    option: str
    names: Mapping[str, Sequence[str]]
    required: Sequence[str]
    examples: Sequence[str] = ()
    order: Sequence[str] = ()
    headings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    ignored: Sequence[str] = ()
    kept: Sequence[str] = ()

    @property
    def spared(self) -> list[str]:
        return [*self.ignored, *self.kept]

    def stating(self, stated: Stated, ignored: Sequence[str], kept: Sequence[str] = ()) -> "Schema":
        """With "head,tail,relation" as the order, or "id=paper,label=venue" as the headings."""
        schema = dataclasses.replace(self, ignored=ignored, kept=kept)
        if not stated:
            return schema
        items = [each.strip() for each in stated.split(",")] if isinstance(stated, str) else stated
        if not isinstance(items, Mapping) and all("=" in each for each in items):
            items = dict(each.split("=", 1) for each in items)
        if isinstance(items, Mapping):
            headings = {self._role(role): str(name) for role, name in items.items()}
            return dataclasses.replace(schema, headings=headings)
        order = [each if each in (REST, IGNORED) else self._role(each) for each in items]
        roles = [each for each in order if each != IGNORED]
        require(
            len(set(roles)) == len(roles) and set(self.required) <= set(roles),
            f"{self.option} must name {listed(self.required)} once each, not {stated!r}",
        )
        return dataclasses.replace(schema, order=order)

    def advice(self, **headings: str) -> str:
        """The option that states `headings` beside those that are stated already."""
        return columns_option(self.option, map("=".join, {**self.headings, **headings}.items()))

    def states(self, role: str) -> bool:
        return role in (*self.order, *self.headings)

    def is_header(self, cells: Sequence[str]) -> bool:
        return {*self.required, *self.headings} <= set(self.named(cells))

    def roles(self, first: Sequence[str]) -> dict[str, int]:
        """Each role's column, given the first row: by its headings, or else by place."""
        named = self.named(first)
        if self.is_header(first):
            headings = [*filter(None, map(plain, first))]
            for role, column in named.items():
                is_once = headings.count(plain(first[column])) < 2
                require(is_once, f"two columns are named {first[column]!r}; which is {role}?")
            return named
        # A row that names most of the roles is a header with a fault, and no data.
        is_faulty = 2 * sum(len(first[i]) > 1 for i in named.values()) > len(first)
        if not self.order and (self.headings or is_faulty or len(first) < len(self.required)):
            raise self.unknown(first)
        order, added = list(self.order or self.required), {}
        if self.order and first[-1].removeprefix(OURS) == "injected":
            # A table that we wrote has gained columns since its order was stated.
            added = {role: named[role] for role in ("split", "injected") if role in named}
            added = {role: place for role, place in added.items() if role not in order}
        width = len(first) - len(added)
        # Only some of a data set's files may have a last column, such as one of truth.
        while len(order) > width and order[-1] not in self.required:
            order.pop()
        split = order.index(REST) if REST in order else len(order)
        before, after = order[:split], order[split + 1 :]
        require(
            len(before + after) <= width,
            f"{self.option} names {len(before + after)} columns, but there are only {width}",
        )
        places = [*enumerate(before), *enumerate(after, width - len(after))]
        return {role + str(i) * (role == IGNORED): i for i, role in places} | added

    def named(self, cells: Sequence[str]) -> dict[str, int]:
        """The roles whose headings are among `cells`."""
        # Only the first column goes by a blank heading.
        places = {plain(c): i for i, c in reversed([*enumerate(cells)]) if plain(c) or not i}
        roles = {role: places[plain(n)] for role, n in self.headings.items() if plain(n) in places}
        for name in self.spared:
            places.pop(plain(name), None)
        for role, names in self.names.items():
            columns = [places[n] for n in map(plain, (OURS + role, *names)) if n in places]
            free = [column for column in columns if column not in roles.values()]
            if free and role not in self.headings:
                roles[role] = free[0]
        return roles

    def unknown(self, first: Sequence[str]) -> InputError:
        """The error for a table whose `first` row does not tell its columns."""
        named = self.named(first)
        missing = [r for r in dict.fromkeys([*self.required, *self.headings]) if r not in named]
        orders = " or ".join(option(self.option, each) for each in self.examples)
        return InputError(
            f"its {len(first)} columns begin {listed(first, 8)}, and none is named "
            f"{listed(self.headings.get(role, role) for role in missing)}. If that is a header, "
            f"give {self.advice(**dict.fromkeys(missing, 'HEADING'))}"
            + ("" if named else f". If it is not, state the order, as in {orders}")
        )

    def _role(self, word: str) -> str:
        found = [role for role, names in self.names.items() if plain(word) in map(plain, names)]
        require(found, f"{self.option} knows {', '.join(self.names)}, '-' and '...', not {word!r}")
        return found[0]
