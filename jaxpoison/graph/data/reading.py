"""`Reading`: the options that settle what a graph's labels and features mean."""

import dataclasses
import numbers
from collections.abc import Iterable
from typing import Any, Self

from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import option

ONLY_BLANKS = "blank"


@dataclasses.dataclass(frozen=True)
class Reading:
    """The keywords that `datasets.load` and every converter of graphs take.

    Attributes:
        unlabelled: the marks for no label, or "blank" if every other label is a class.
        bins: cut labels that are quantities into this many classes of equal size.
        many_classes: there really are nearly as many classes as nodes.
        ignore_columns: columns to leave unread, by heading or, in a matrix, by number.
        keep_columns: columns that are features, whatever they look like.
    """

    unlabelled: tuple[str, ...] | None = None
    bins: int | None = None
    many_classes: bool = False
    ignore_columns: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, **options: Any) -> Self:
        """A list may be one value, several, or text with commas."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"unlabelled", "ignore_columns", "keep_columns"}:
            given[name] = as_list(given[name])
        reading = cls(**given)
        bins = reading.bins
        require(
            bins is None or (isinstance(bins, numbers.Integral) and bins >= 2),
            f"bins must be a whole number of at least 2, not {bins!r}",
        )
        return reading


def columns_option(name: str, headings: Iterable[str]) -> str:
    """Commas part the headings, so each loses its own. Tables match them without punctuation."""
    return option(name, [heading.replace(",", "") for heading in headings])


def as_list(given: Any) -> tuple[str, ...]:
    if isinstance(given, str):
        return tuple(filter(None, map(str.strip, given.split(","))))
    return tuple(map(str, given)) if isinstance(given, Iterable) else (str(given),)
