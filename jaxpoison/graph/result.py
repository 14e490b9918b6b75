"""What every node injection attack returns."""

import dataclasses

from jaxpoison.graph.injection import Injection


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttackResult:
    """A poison, and what the search for it cost.

    Attributes:
        steps: edges placed, over all episodes or starts.
        search_seconds: the time that they took, without compilation.
    """

    poison: Injection
    steps: int
    search_seconds: float

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.search_seconds
