"""A digest of a computation's inputs that is the same in every process."""

import dataclasses
import functools
import hashlib
import re
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np


def fingerprint(*values: Any) -> str:
    """A function counts by its code, defaults and closure, and by the plain globals it names."""
    digest = hashlib.sha256()
    for piece in _pieces(values, ()):
        digest.update(piece)
    return digest.hexdigest()[:24]


def _pieces(value: Any, within: tuple[int, ...]) -> Iterator[Any]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, np.ndarray | jax.Array) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif (parts := _parts(value)) is None:
        yield re.sub(" at 0x[0-9a-f]+", "", f"{value!r},").encode()
    elif id(value) not in within:
        yield f"{type(value).__name__}{len(parts)}".encode()
        for part in parts:
            yield from _pieces(part, (*within, id(value)))


def _parts(value: Any) -> list[Any] | None:
    """What `value` is made of, or None if its `repr` says it all."""
    match value:
        case tuple() if all(isinstance(each, str) for each in value):
            return None
        case list() | tuple() | np.ndarray():
            return list(value)
        case set() | frozenset():
            return sorted(map(repr, value))
        case Mapping():
            return list(value.items())
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case types.MethodType():
            return [value.__name__, value.__self__]
        case types.CodeType():
            return [value.co_code, value.co_consts, value.co_names]
        case types.FunctionType():
            named = (value.__globals__.get(name) for name in value.__code__.co_names)
            numbers = [each for each in named if isinstance(each, int | float | np.ndarray)]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, numbers]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    # The default `repr` is the same for all instances of a class.
    if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__"):
        return [vars(value)]
    return None
