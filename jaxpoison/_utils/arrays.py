"""Named arrays, and trees of them, in `.npz` files. Nothing is ever pickled or unpickled."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Container, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import jax
import numpy as np

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.files import write_whole
from jaxpoison._utils.memory import GIB, require_room

FORMAT_VERSION = 1


def read_arrays(
    path: Path, keys: Container[str] | None = None, most_gib: float = math.inf
) -> dict[str, np.ndarray]:
    """Only the arrays among `keys`, since public files hold pickled names beside them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member.filename).stem: member for member in archive.infolist()}
            wanted = {key: each for key, each in members.items() if keys is None or key in keys}
            size = sum(member.file_size for member in wanted.values())
            require(size <= most_gib * GIB, f"it unpacks to more than {most_gib} GiB")
            require_room("unpacking it", {"use a smaller file": size}, on_device=False)
            return {key: _read_array(key, archive.open(member)) for key, member in wanted.items()}
    # A damaged flag reads as encryption or an unknown method, which are RuntimeErrors.
    except (OSError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"not a readable .npz archive ({error})") from error


def save_arrays(path: str | os.PathLike[str], version: int, arrays: Mapping[str, Any]) -> None:
    def write(partial: Path) -> None:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, format_version=version, **arrays)

    write_whole(path, write)


def require_version(arrays: Mapping[str, np.ndarray], readable: int) -> None:
    version = arrays.get("format_version", readable)
    require(
        np.array_equal(version, readable),
        f"it has format version {version}, but this jaxpoison reads {readable}; upgrade it",
    )


def _read_array(key: str, file: IO[bytes]) -> np.ndarray:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TypeError, MemoryError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{key} is not a plain array of numbers ({error})") from error
    # The checksum is compared only at the end, which a damaged header may stop short of.
    require(not file.read(1), f"{key} is damaged: it is longer than its header says")
    return array


def save_tree(path: str | os.PathLike[str], kind: str, tree: Any) -> None:
    """`layout` is the tree as JSON, with the name of an array in each leaf's place."""
    leaves, structure = jax.tree.flatten(tree)
    arrays = {f"leaf_{i}": np.asarray(leaf) for i, leaf in enumerate(leaves)}
    layout = json.dumps(jax.tree.unflatten(structure, list(arrays)))
    save_arrays(path, FORMAT_VERSION, {"kind": kind, "layout": layout, **arrays})


def load_tree(path: str | os.PathLike[str], kind: str) -> Any:
    with naming(path):
        path = Path(path).expanduser()
        head = read_arrays(path, {"kind", "format_version"})
        require(str(head.get("kind")) == kind, f"it is not a saved {kind}")
        require_version(head, FORMAT_VERSION)
        arrays = read_arrays(path)
        try:
            return jax.tree.map(arrays.__getitem__, json.loads(str(arrays["layout"])))
        except (KeyError, ValueError, RecursionError) as error:
            raise InputError(f"the saved {kind} is damaged ({error!r})") from error
