"""The settings of attacks on edges and on labels."""

import dataclasses
import math
import re
from fractions import Fraction

from jaxpoison import hdqn
from jaxpoison._utils.errors import InputError, require, require_counts
from jaxpoison.base import ThreatModel
from jaxpoison.graph.attacks.config import AttackerConfig

PERCENT = re.compile(r"(\d+\.?\d*|\.\d+) ?%")


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlipConfig(AttackerConfig):
    """What attacks on edges and on labels share. It also has every field of `AttackerConfig`.

    Attributes:
        flips: a count, or a share of the edges or of the training labels, such as "5%" or 0.05.
            With targets it is a count for each. None is 5%, or 2 for each target.
        episodes: how many the agent learns from. None is enough for a few hundred updates.
        learning: how the agent explores and learns.
    """

    flips: int | float | str | None = None
    episodes: int | None = None
    learning: hdqn.Config = dataclasses.field(default_factory=lambda: hdqn.Config(discount=0.3))

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            isinstance(self._amount, int) or not self.targets,
            f"with targets, flips is a count for each, not a share such as {self.flips}",
        )
        if self.episodes is not None:
            require_counts(self, "episodes")
        self.learning.check()

    @property
    def _amount(self) -> int | Fraction:
        """A count or a share."""
        if self.flips is None:
            return 2 if self.targets else Fraction(5, 100)
        text = str(self.flips).strip()
        if text.isdecimal() and int(text):
            return int(text)
        if (percent := PERCENT.fullmatch(text)) and 0 < float(percent[1]) <= 100:
            return Fraction(percent[1]) / 100
        if re.fullmatch(r"0?\.\d+|\d(\.\d+)?e-\d+", text) and 0 < float(text) < 1:
            return Fraction(text)
        raise InputError(f"flips must be a count such as 20, or a share such as 5%, not {text!r}")

    def _count(self, whole: int, things: str) -> int:
        """The flips in all, or for each target, where a share is of `whole` `things`."""
        count = self._amount if isinstance(self._amount, int) else math.floor(self._amount * whole)
        require(count, f"{self._budget(things)} is less than one flip, as there are {whole}")
        return count

    def _budget(self, things: str) -> str:
        if not isinstance(self._amount, int):
            return f"{float(100 * self._amount):g}% of the {things}"
        return f"{self._amount} of the {things}" + " for each target" * bool(self.targets)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EdgeConfig(FlipConfig):
    """What an attack on edges may do. It also has every field of `FlipConfig`.

    No node loses its last edge. A target's flips are all at that target, unless there are controls.

    Attributes:
        controls: the ids of the attacker's own nodes. Every flipped edge has one at an end.
        stealth: add only edges whose ends are more alike than those of a quarter of the real
            edges, and flip at most half as many edges at a node as it has, or one.
    """

    @property
    def threat_model(self) -> ThreatModel:
        """These settings as the reports state them."""
        where = "at the targets" if self.targets else "among real nodes"
        where = f"at {len(set(self.controls))} nodes of its own" if self.controls else where
        change = f"add and remove edges {where}" + ", so that they look real" * self.stealth
        return self._threat_model((change,), self._budget("edges"), "the test nodes")


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelConfig(FlipConfig):
    """What an attack on training labels may do. It also has every field of `FlipConfig`.

    Attributes:
        controls: the ids of the only nodes whose labels may be flipped.
        stealth: flip only the half of the labels that a model of the validation labels doubts
            most, each to the wrong class that this model finds likeliest.
    """

    def __post_init__(self) -> None:
        require(self.stage != "test", "a trained model reads no labels, so stage cannot be test")
        super().__post_init__()

    @property
    def threat_model(self) -> ThreatModel:
        """These settings as the reports state them."""
        whose = f" of {len(set(self.controls))} nodes of its own" if self.controls else ""
        change = f"flip training labels{whose}" + ", to plausible classes" * self.stealth
        return self._threat_model((change,), self._budget("training labels"), "the test nodes")
