"""The one error that bad input raises, and guards that raise it."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def require_counts(config: object, *names: str) -> None:
    """Raise unless each named field of `config` is a whole number of at least 1."""
    for name in names:
        value = getattr(config, name)
        require(
            hasattr(value, "__index__") and value >= 1,
            f"{name} must be a whole number of at least 1, not {value}",
        )
