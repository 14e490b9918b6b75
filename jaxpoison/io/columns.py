"""Which column of a table holds what: by its header, or as the user states it."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence

from jaxpoison.changes import listed
from jaxpoison.errors import require

Stated = str | Sequence[str] | Mapping[str, str] | None
REST, IGNORED = "...", "-"


def plain(name: object) -> str:
    """Without case, spaces or punctuation."""
    return _plain(str(name))


@functools.lru_cache(4096)  # telling a header asks this of the same few names many times
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@dataclasses.dataclass(frozen=True)
class Schema:
    """The roles of one kind of table.

    Attributes:
        names: the headings that give each role, the surest first.
        option: the argument through which users state the columns.
        order: the role of each column, if the user has stated it.
    """

    option: str
    names: Mapping[str, Sequence[str]]
    required: Sequence[str]
    order: Sequence[str] = ()

    def stating(self, stated: Stated) -> "Schema":
        """With "head,tail,relation" as the order, or "id=paper,label=venue" as the headings."""
        if not stated:
            return self
        items = [each.strip() for each in stated.split(",")] if isinstance(stated, str) else stated
        if not isinstance(items, Mapping) and all("=" in each for each in items):
            items = dict(each.split("=", 1) for each in items)
        if isinstance(items, Mapping):
            headings = {self._role(role): [name] for role, name in items.items()}
            required = list(dict.fromkeys([*self.required, *headings]))
            return dataclasses.replace(self, names={**self.names, **headings}, required=required)
        order = [each if each in (REST, IGNORED) else self._role(each) for each in items]
        roles = [each for each in order if each != IGNORED]
        require(
            len(set(roles)) == len(roles) and set(self.required) <= set(roles),
            f"{self.option} must name {listed(self.required)} once each, not {stated!r}",
        )
        return dataclasses.replace(self, order=order)

    def is_header(self, cells: Sequence[str]) -> bool:
        return set(self.required) <= set(self._named(cells))

    def roles(self, header: Sequence[str] | None, first: Sequence[str]) -> dict[str, int]:
        """Each role's column. `first` is the first row of a table without a `header`."""
        if header is not None and (self.is_header(header) or not self.order):
            roles = self._named(header)
            self._require_all(roles, header)
            for role, column in roles.items():
                twice = [*map(plain, header)].count(plain(header[column])) > 1
                require(not twice, f"two columns are named {header[column]!r}; which is {role}?")
            return roles
        width, order = len(first if header is None else header), list(self.order)
        if not order:
            self._require_all(self._named(first), first, width == len(self.required))
            order = list(self.required)
        split = order.index(REST) if REST in order else len(order)
        before, after = order[:split], order[split + 1 :]
        require(
            len(before + after) <= width,
            f"{self.option} names {len(before + after)} columns, but there are only {width}",
        )
        places = [*enumerate(before), *enumerate(after, width - len(after))]
        return {role + str(i) * (role == IGNORED): i for i, role in places}

    def _role(self, word: str) -> str:
        found = [role for role, names in self.names.items() if plain(word) in map(plain, names)]
        require(found, f"{self.option} knows {', '.join(self.names)}, '-' and '...', not {word!r}")
        return found[0]

    def _named(self, cells: Sequence[str]) -> dict[str, int]:
        headings = [*map(plain, cells)]
        roles: dict[str, int] = {}
        for role, names in self.names.items():
            columns = [headings.index(plain(name)) for name in names if plain(name) in headings]
            if free := [column for column in columns if column not in roles.values()]:
                roles[role] = free[0]
        return roles

    def _require_all(
        self, roles: Mapping[str, int], cells: Sequence[str], may_be_data: bool = False
    ) -> None:
        missing = [self.names[role][0] for role in self.required if role not in roles]
        # A row that names most of the roles is a header with a fault, and no data.
        is_data = may_be_data and 2 * sum(len(cells[i]) > 1 for i in roles.values()) <= len(cells)
        flag = "--" + self.option.replace("_", "-")
        require(
            is_data or not missing,
            f"its {len(cells)} columns begin {listed(cells)}, and none is named {listed(missing)}. "
            f"Add a header, or state their order ({flag} {','.join(self.required)}) "
            f"or their headings ({flag} {self.required[0]}=NAME)",
        )
