"""`Reading`: the options that settle what a graph's labels and features mean."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from jaxpoison._utils.errors import InputError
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

    def __post_init__(self) -> None:
        for name in ("ignore_columns", "keep_columns", "unlabelled"):
            if name != "unlabelled" or self.unlabelled is not None:
                object.__setattr__(self, name, as_list(getattr(self, name)))
        if self.bins is not None and not (hasattr(self.bins, "__index__") and self.bins > 1):
            raise InputError(f"bins must be a whole number of at least 2, not {self.bins!r}")


def columns_option(name: str, headings: Iterable[str]) -> str:
    """Commas part the headings, so each loses its own. Tables match them without punctuation."""
    return option(name, [heading.replace(",", "") for heading in headings])


def as_list(given: Any) -> tuple[str, ...]:
    """From one value, several, or text with commas."""
    if given is None or isinstance(given, str):
        return tuple(filter(None, map(str.strip, (given or "").split(","))))
    return tuple(map(str, given)) if isinstance(given, Iterable) else (str(given),)
