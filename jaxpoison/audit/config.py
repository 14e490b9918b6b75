"""What an audit tries."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxpoison import registry
from jaxpoison._utils.errors import require, require_counts
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.victim import require_defence
from jaxpoison.kg.evaluation import require_seeds

Choices = Sequence[str] | Mapping[str, Any] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The budgets, victims and defences of an audit. The defaults suit either kind of data.

    Attributes:
        budgets: injected nodes as shares of the real ones, or risk as shares of what DirectAdd
            spends. None is 0.005, 0.01 and 0.02 for a graph, and 0.25, 0.5 and 1 for facts.
            Defences face the largest.
        victims: registered names, or a dict of your own by name. The first is the one under audit.
        defences: registered names, or a dict of your own by name, each alone or as a list of
            settings to choose among. None is all that are registered.
        seeds: victims trained from scratch for each figure. Up to 9 are, if they disagree widely.
        targets: for facts only: a count, or the facts. None is one for every four entities, from
            5 to 100.
        episodes: for each attack that learns, in place of the audit's own choice.
    """

    budgets: Sequence[float] | None = None
    victims: Choices = None
    defences: Choices = None
    seeds: int = 3
    targets: Any = None
    episodes: int | None = None

    def __post_init__(self) -> None:
        require_counts(self, "seeds", *["episodes"] * (self.episodes is not None))
        require_seeds(self.seeds)
        require(self.victims is None or len(self.victims), "victims names none")
        require(self.budgets is None or len(self.budgets), "budgets lists none")
        for budget in self.budgets if self.budgets is not None else ():
            require(0 < budget < float("inf"), f"budgets must be positive, not {budget}")


def chosen_victims(given: Choices, wing: registry.Wing) -> dict[str, Any]:
    usual = [name for name, it in registry.entries(registry.Model, wing).items() if it.audited]
    return _chosen(registry.Model, usual if given is None else given, wing)


def chosen_defences(given: Choices, wing: registry.Wing, data: Any) -> dict[str, list[Any]]:
    """The settings of each to choose among."""
    usual = [*registry.entries(registry.Defence, wing)]
    found = _chosen(registry.Defence, usual if given is None else given, wing, data)
    options = {k: list(it) if isinstance(it, list | tuple) else [it] for k, it in found.items()}
    for name, settings in options.items():
        require(settings, f"the list of settings for {name} is empty")
        for each in settings:
            if not isinstance(each, Model):
                require_defence(each)
    return options


def _chosen(kind: Any, given: Any, wing: registry.Wing, *inputs: Any) -> dict[str, Any]:
    """A value that is text names a registered one."""
    if not isinstance(given, Mapping):
        given = {name: name for name in ([given] if isinstance(given, str) else given)}
    return {
        name: registry.get(kind, it, wing).load()(*inputs) if isinstance(it, str) else it
        for name, it in given.items()
    }
