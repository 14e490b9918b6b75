"""The one error that bad input raises, and guards that raise it."""

import contextlib
import math
from collections.abc import Iterator
from typing import get_args


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause."""

    __module__ = "jaxpoison"


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def require_seed(seed: int) -> None:
    require(0 <= seed < 2**32, f"seed must be between 0 and {2**32 - 1}, not {seed}")


def require_counts(config: object, *names: str) -> None:
    """Raise unless each named field of `config` is a whole number of at least 1."""
    for name in names:
        value = getattr(config, name)
        require(
            hasattr(value, "__index__") and value >= 1,
            f"{name} must be a whole number of at least 1, not {value}",
        )


def require_positive(config: object, *names: str) -> None:
    """Raise unless each named field of `config` is finite and above 0."""
    for name in names:
        value = getattr(config, name)
        require(0 < value < math.inf, f"{name} must be positive, not {value}")


def require_choice(config: object, name: str, literal: object) -> None:
    """Raise unless the named field of `config` is one of the values of a `Literal`."""
    value, choices = getattr(config, name), get_args(literal)
    require(value in choices, f"{name} must be one of {', '.join(choices)}, not {value!r}")


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Put `source` in front of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
