"""Decorators for drivers, the entry points that mix host code with compiled programs."""

import functools
import inspect
from collections.abc import Callable

import jax

from jaxpoison._utils.errors import require

UNTRACEABLE = """runs on the host, so it cannot be traced by `jit`, `vmap`, `scan` or `grad`.
    The pure functions are a node classifier's `init`, `fit` and `apply`, `kg.MODELS[name].score`,
    an environment's `reset` and `step`, and `hdqn.init`, `hdqn.step` and `hdqn.finish`."""


def require_concrete(name: str, *values: object) -> None:
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))
    require(not is_traced, f"{name} {' '.join(UNTRACEABLE.split())}")


def driver[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Mark `function` as a driver: it refuses tracers, and its docstring says so.

    It runs with `jax_enable_x64` off, so that the flag changes no result.
    """

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        require_concrete(function.__qualname__, args, kwargs)
        with jax.enable_x64(False):
            return function(*args, **kwargs)

    wrapped.__doc__ = f"{inspect.getdoc(function) or ''}\n\nNote:\n    It {UNTRACEABLE}"
    return wrapped


def exact_products[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Run `function` without the rounding that accelerators apply to matrix products."""

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return wrapped


def named_after[**Arguments, Returned](
    body: Callable, function: Callable[Arguments, Returned]
) -> Callable[Arguments, Returned]:
    """`function` with its own signature, but the name of `body` and the docstrings of both."""
    for name in ("__module__", "__name__", "__qualname__"):
        setattr(function, name, getattr(body, name))
    function.__doc__ = f"{inspect.getdoc(body)}\n\n{inspect.getdoc(function)}"
    return function
