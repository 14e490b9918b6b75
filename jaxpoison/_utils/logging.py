"""What a job tells its user: how data was read, and progress."""

import itertools
import logging
import shlex
from collections.abc import Iterable, Mapping, Sequence

from tqdm import tqdm

from jaxpoison._utils.hosts import is_leader

MOST_LISTED = 4
_log = logging.getLogger("jaxpoison")


def counted(count: object, noun: str, fate: str = "") -> list[str]:
    """Such as ["2 self-loops dropped"], or nothing for a count of 0."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun[-1] == "s" else "s")
    return [f"{count:,} {noun if count == 1 else plural} {fate}".rstrip()] if count else []


def listed(names: Iterable[object], most: int = MOST_LISTED) -> str:
    first = [repr(name) for name in itertools.islice(names, most + 1)]
    return ", ".join(first[:most]) + ", ..." * (len(first) > most)


def unread(noun: str, names: Sequence[object]) -> list[str]:
    return counted(len(names), noun, f"not read ({listed(names)})")


def sources(roles: Mapping[str, Sequence[object]]) -> list[str]:
    """Such as ["id from 'paper', label from 'venue'"]."""
    found = [f"{role} from {listed(names)}" for role, names in roles.items() if names]
    return [", ".join(found)] * bool(found)


def option(name: str, value: str | int | list[str]) -> str:
    """An option as the command line takes it, and as Python does."""
    value = ",".join(value) if isinstance(value, list) else value
    text = shlex.quote(str(value))
    argument = "" if value is True else "= "[not text.startswith("-")] + text
    return f"--{name.replace('_', '-')}{argument} (in Python, {name}={value!r})"


def announce(subject: object, changes: Iterable[str]) -> None:
    if line := "; ".join(changes):
        _log.warning("%s: %s", subject, line)


def progress_bar(name: str, steps: int, shown: bool, unit: str = "step") -> tqdm:
    hidden = not (shown and is_leader())
    return tqdm(desc=name, total=steps, unit=unit, mininterval=1, smoothing=0.1, disable=hidden)
