"""Learning rates: a number, an Optax schedule, or a whole Optax optimiser."""

import inspect
import math
import numbers
from typing import Any

import optax
from jax.tree_util import Partial

from jaxpoison._utils.errors import require

Rate = float | optax.Schedule | optax.GradientTransformation


def is_optimiser(rate: Any) -> bool:
    return hasattr(rate, "init") and hasattr(rate, "update")


def is_optax(rate: Any) -> bool:
    """Whether it is a schedule or an optimiser, which `jit` must treat as static."""
    return callable(rate) or is_optimiser(rate)


def optimiser_of(rate: Any) -> optax.GradientTransformation:
    """`rate` if it is an optimiser, or else Adam at that rate or schedule."""
    return rate if is_optimiser(rate) else optax.adam(rate)


def as_pytree(rate: Any) -> Any:
    """`rate` in a form that a jitted function takes as an ordinary argument."""
    if is_optimiser(rate):
        return optax.GradientTransformation(Partial(rate.init), Partial(rate.update))
    return Partial(rate) if callable(rate) else rate


def require_rates(config: object, *names: str) -> None:
    for name in names:
        rate: Any = getattr(config, name)
        is_number = isinstance(rate, numbers.Real) or getattr(rate, "shape", None) == ()
        is_uncalled = inspect.isfunction(rate) and is_optimiser(rate(0))
        require(not is_uncalled, f"{name} makes an optimiser; call it, as in optax.adam(0.01)")
        require(
            0 < rate < math.inf if is_number else is_optax(rate),
            f"{name} must be positive, or an Optax schedule or optimiser, not {rate!r}",
        )
