"""What an audit tries."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxpoison._utils.errors import require, require_counts
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.victim import require_defence
from jaxpoison.kg.evaluation import require_seeds

Choices = Sequence[str] | Mapping[str, Any] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults suit either kind of data."""

    budgets: Sequence[float] | None = None
    """Injected nodes as shares of the real ones, or risk as shares of what DirectAdd spends.

    None is 0.005, 0.01 and 0.02 for a graph, and 0.25, 0.5 and 1 for facts. Defences face the
    largest.
    """
    victims: Choices = None
    """Built-in names, or your own by name. The first is the one under audit. None: the usual."""
    defences: Choices = None
    """Built-in names, or your own by name, each alone or as a list to tune among."""
    seeds: int = 3
    """Victims trained from scratch for each figure. Up to 9 are, if they disagree widely."""
    targets: Any = None
    """Facts only: a count, or the facts. None: one for every four entities, from 5 to 100."""
    episodes: int | None = None
    """For each attack, in place of the audit's own choice."""

    def __post_init__(self) -> None:
        require_counts(self, "seeds", *["episodes"] * (self.episodes is not None))
        require_seeds(self.seeds)
        require(self.victims is None or len(self.victims), "victims names none")
        require(self.budgets is None or len(self.budgets), "budgets lists none")
        for budget in self.budgets if self.budgets is not None else ():
            require(0 < budget < float("inf"), f"budgets must be positive, not {budget}")


def options_of(defence: Any) -> list[Any]:
    """The settings to tune among."""
    options = list(defence) if isinstance(defence, list | tuple) else [defence]
    require(options, "a list of defences to tune among is empty")
    for each in options:
        if not isinstance(each, Model):
            require_defence(each)
    return options


def chosen(kind: str, given: Choices, built_in: Mapping[str, Any]) -> dict[str, Any]:
    """What `given` stands for. A value that is text names a built-in one."""
    if not isinstance(given, Mapping):
        names = [given] if isinstance(given, str) else built_in if given is None else given
        given = {name: name for name in names}
    for pick in given.values():
        known = not isinstance(pick, str) or pick.lower() in built_in
        require(known, f"{kind} must be among {', '.join(built_in)}, not {pick!r}")
    return {name: built_in[it.lower()] if isinstance(it, str) else it for name, it in given.items()}
