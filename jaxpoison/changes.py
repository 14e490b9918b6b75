"""The one line that says what reading changed in, or left out of, untidy data."""

import itertools
import logging
from collections.abc import Iterable

MOST_LISTED = 4
_log = logging.getLogger("jaxpoison")


def counted(count: object, noun: str, fate: str) -> list[str]:
    """Such as ["2 self-loops dropped"], or nothing for a count of 0."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun[-1] == "s" else "s")
    return [f"{count:,} {noun if count == 1 else plural} {fate}"] if count else []


def listed(names: Iterable[object]) -> str:
    first = [repr(name) for name in itertools.islice(names, MOST_LISTED + 1)]
    return ", ".join(first[:MOST_LISTED]) + ", ..." * (len(first) > MOST_LISTED)


def announce(subject: object, changes: Iterable[str]) -> None:
    if line := "; ".join(changes):
        _log.warning("%s: %s", subject, line)
