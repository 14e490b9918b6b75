"""Named arrays in `.npz` files. Nothing is ever pickled or unpickled."""

import math
import os
import zipfile
import zlib
from collections.abc import Container, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from jaxpoison.errors import InputError, require
from jaxpoison.memory import GIB, require_room
from jaxpoison.storage.atomic import write_whole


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
