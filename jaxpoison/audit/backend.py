"""What the audit needs from either kind of data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from jaxpoison._utils.seeding import victim_keys
from jaxpoison.audit.report.picture import Picture
from jaxpoison.graph.models import gcn

Row = dict[str, Any]
RANDOM = "random"


class Trial(NamedTuple):
    """One attack at one budget."""

    attack: str
    budget: float


@dataclasses.dataclass(frozen=True, eq=False)
class TunedDefence:
    """A defence with its setting chosen, and how it is attacked in its turn."""

    name: str
    defence: Any
    in_loop: str | None = None  # the attack that has it in the loop
    adaptive: str = "the worst of all the attacks; none has this defence in its loop"
    is_victim: bool = False  # it replaces the victim, rather than cleaning the data

    @property
    def setting(self) -> str:
        if not dataclasses.is_dataclass(self.defence):
            return self.name
        names = (
            f.name for f in dataclasses.fields(self.defence) if f.name not in vars(gcn.Config())
        )
        values = {name: getattr(self.defence, name, None) for name in names}
        own = (f"{name}={value!s}" for name, value in values.items() if np.isscalar(value))
        return f"{type(self.defence).__name__}({', '.join(own)})"


class Seeds:
    """The victims' keys, in batches of one size, so that more of them compile nothing."""

    def __init__(self, key: Array, count: int) -> None:
        self._key, self.batches = key, [victim_keys(key, count)]

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def add_batch(self) -> None:
        self.batches.append(victim_keys(self._key, len(self) + len(self.batches[0]))[len(self) :])


class Points(NamedTuple):
    """`[seeds, metrics, items]` values out of 100, higher for a model that stands better."""

    attacked: np.ndarray  # what the attack aims to lower
    quality: np.ndarray  # what a defence must not cost


class Reading(NamedTuple):
    test: Points
    validation: Points  # all that a choice among defences may see
    skill: dict[str, np.ndarray]  # `[seeds, items]` points, by the names of `Bench.guessing`
    scores: np.ndarray | None = None  # the targets' own, for facts


class Terms(NamedTuple):
    """How the report speaks of this kind of data."""

    attack: str
    metric: str
    quality: str
    budget: str
    budget_phrase: Callable[[float], str]
    suspect: str
    subject: str
    threat_model: Sequence[str]
    attacks: Mapping[str, str]
    majority_rate: float | None = None
    caveat: str = ""


class AuditBackend(Protocol):
    """Attacks and trains on demand, and remembers what it found."""

    terms: Terms
    budgets: list[float]
    victims: dict[str, Any]
    variants: list[str]  # other attacks, whatever the defences
    seeds: Seeds
    guessing: dict[str, np.ndarray | float]  # the points of a model that knows nothing, by metric

    def guards(self) -> list[TunedDefence]:
        """The defences, tuned on validation data."""

    def size(self, trial: Trial) -> Row:
        """How large the poison is. This runs the attack."""

    def read(self, victim: str, guard: TunedDefence | None, trial: Trial | None) -> Reading: ...

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Each detector's scores; which are of the poison; and which of items in its role."""

    def particulars(
        self, trials: Sequence[Trial], worst: Trial
    ) -> tuple[dict[str, list[Row]], Picture]:
        """Tables of what is most at risk, and a view of the worst poison."""
