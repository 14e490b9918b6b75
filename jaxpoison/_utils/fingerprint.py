"""A digest of a computation's inputs that is the same in every process.

Data and our own settings count by value. A user's code cannot: what it does also depends on the
functions that it calls, its weights and its files. It counts only by a name given to `resumable`.
"""

import dataclasses
import hashlib
import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison._utils.errors import require
from jaxpoison._utils.rates import is_optax

DIGITS = 24
DIGEST = "[0-9a-f]" * DIGITS  # as a glob


class _UserCode(NamedTuple):
    name: str


@dataclasses.dataclass(frozen=True, eq=False)
class _Named:
    name: str
    code: Any = dataclasses.field(compare=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.code(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """The methods of an optimiser, a Flax module or a Q-network."""
        return getattr(None if name.startswith("_") else self.code, name)


def resumable[Code](code: Code, name: str) -> Code:
    """Let checkpoints keep and reuse results that involve your own code.

    Args:
        code: a function or other callable, an Optax schedule or optimiser, a Q-network, or a
            `Classifier`, `Scorer`, `Defended` or config that holds any of these.
        name: stands for all that the code does. Give it another whenever that changes.

    Returns:
        A wrapper of `code`, to use in its place.

    Example:
        >>> import optax
        >>> rate = jaxpoison.resumable(optax.adamw(0.01), "adamw-0.01")
        >>> model = jaxpoison.models.GCN(learning_rate=rate)
    """
    require(isinstance(name, str) and name, f"name must be text, not {name!r}")
    given: Any = code
    if dataclasses.is_dataclass(given) and _is_ours(type(given)):
        fields = {k: resumable(v, f"{name}.{k}") for k, v in vars(given).items() if user_code(v)}
        return dataclasses.replace(code, **fields)  # type: ignore[type-var]
    is_code = callable(given) or hasattr(given, "init")
    require(is_code, f"code must be callable, an optimiser or a network, not {type(code).__name__}")
    return _Named(name, given)  # type: ignore[return-value]


def fingerprint(*values: Any) -> str:
    """Stored cells of `jaxpoison reproduce` hold this digest of their data, so it must not move."""
    digest = hashlib.sha256()
    for piece in _pieces(values):
        digest.update(piece.name.encode() if isinstance(piece, _UserCode) else piece)
    return digest.hexdigest()[:DIGITS]


def user_code(*values: Any) -> list[str]:
    """The names of the parts of `values` that `fingerprint` cannot tell from changed ones."""
    return [piece.name for piece in _pieces(values) if isinstance(piece, _UserCode)]


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, np.ndarray | jax.Array) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif _is_plain(value):
        yield f"{value!r},".encode()
    elif (parts := _parts(value)) is not None:
        yield f"{type(value).__name__}{len(parts)}".encode()
        for part in parts:
            yield from _pieces(part)
    elif _is_ours(value):
        yield f"{value.__module__}.{value.__name__},".encode()
    else:
        yield _UserCode(str(getattr(value, "__name__", type(value).__name__)))


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(each, str) for each in value)
    return value is None or isinstance(value, str | bytes | numbers.Number | np.generic | range)


def _parts(value: Any) -> list[Any] | None:
    # A container that can be called is code, and so is an optimiser, which is a named tuple.
    if isinstance(value, list | tuple | np.ndarray | Mapping) and not is_optax(value):
        return list(value.items() if isinstance(value, Mapping) else value)
    if dataclasses.is_dataclass(value) and _is_ours(type(value)):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    return None


def _is_ours(definition: Any) -> bool:
    """Whether it is a class or function of this package. A wrapper may only borrow the name."""
    module, name = (str(getattr(definition, each, "")) for each in ("__module__", "__name__"))
    return module.startswith("jaxpoison.") and getattr(sys.modules[module], name, 0) is definition
