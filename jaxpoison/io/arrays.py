"""Named arrays in `.npz` files. Nothing is ever pickled or unpickled."""

import zipfile
import zlib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from jaxpoison.errors import InputError, require

MOST_BYTES = 8 * 2**30


def read_arrays(path: Path, keys: Container[str]) -> dict[str, np.ndarray]:
    """Only the arrays among `keys`, since public files hold pickled names beside them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member.filename).stem: member for member in archive.infolist()}
            wanted = {key: member for key, member in members.items() if key in keys}
            size = sum(member.file_size for member in wanted.values())
            require(size <= MOST_BYTES, f"it unpacks to more than {MOST_BYTES >> 30} GiB")
            return {key: _read_array(key, archive.open(member)) for key, member in wanted.items()}
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"not a readable .npz archive ({error})") from error


def require_version(arrays: Mapping[str, np.ndarray], readable: int) -> None:
    version = arrays.get("format_version", readable)
    require(
        np.array_equal(version, readable),
        f"it has format version {version}, but this jaxpoison reads {readable}; upgrade it",
    )


def _read_array(key: str, file: IO[bytes]) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{key} is not a plain array of numbers ({error})") from error
