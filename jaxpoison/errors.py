"""The one error that bad input raises, and a guard that raises it."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)
