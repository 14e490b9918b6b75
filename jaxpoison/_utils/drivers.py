"""Single precision, whatever the caller has set."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def single_precision(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Run `function` with `jax_enable_x64` off, so that the flag changes no result."""

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with jax.enable_x64(False):
            return function(*args, **kwargs)

    return wrapped


def exact_products(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Run `function` without the rounding that accelerators apply to matrix products."""

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return wrapped


def named_after(
    body: Callable, function: Callable[Arguments, Returned]
) -> Callable[Arguments, Returned]:
    """`function` with its own signature, but the name of `body` and the docstrings of both."""
    for name in ("__module__", "__name__", "__qualname__"):
        setattr(function, name, getattr(body, name))
    function.__doc__ = f"{inspect.getdoc(body)}\n\n{inspect.getdoc(function)}"
    return function
