"""What the audit needs from either kind of data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxpoison.audit.picture import Picture
from jaxpoison.graph import gcn

Row = dict[str, Any]
RANDOM = "random"


class Trial(NamedTuple):
    """One attack at one budget."""

    attack: str
    budget: float


@dataclasses.dataclass(frozen=True)
class Guard:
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
        own = (f"{k}={v}" for k, v in vars(self.defence).items() if k not in vars(gcn.Config()))
        return f"{type(self.defence).__name__}({', '.join(own)})"


class Reading(NamedTuple):
    """`[seeds, items]` values in points, higher for a model that stands better."""

    attacked: np.ndarray  # what the attack aims to lower
    quality: np.ndarray  # what a defence must not cost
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


class Bench(Protocol):
    """Attacks and trains on demand, and remembers what it found."""

    terms: Terms
    budgets: list[float]
    victims: dict[str, Any]
    variants: list[str]  # other attacks at the largest budget, whatever the defences

    def guards(self) -> list[Guard]:
        """The defences, tuned on validation data."""

    def size(self, trial: Trial) -> Row:
        """How large the poison is. This runs the attack."""

    def read(self, victim: str, guard: Guard | None, trial: Trial | None) -> Reading: ...

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each detector's scores, and which of those are of the poison."""

    def particulars(
        self, trials: Sequence[Trial], worst: Trial
    ) -> tuple[dict[str, list[Row]], Picture]:
        """Tables of what is most at risk, and a view of the worst poison."""
