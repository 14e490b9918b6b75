"""Files that appear whole or not at all, and the cache folder."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import platformdirs

Writers = Mapping[str, Callable[[Path], object]]
SCRATCH = ".writing-"


def write_together(folder: Path, writers: Writers) -> None:
    """Write every named file in full before any takes its name.

    The last one vouches for the others: it is never there beside a mix of old and new files.
    """
    with tempfile.TemporaryDirectory(dir=folder, prefix=SCRATCH) as scratch:
        for name, write in writers.items():
            partial = Path(scratch, name)
            for parent in (partial.parent, (folder / name).parent):
                parent.mkdir(parents=True, exist_ok=True)
            try:
                write(partial)
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            except OSError as error:
                raise OSError(f"could not write {folder / name}: {error}") from error
        *others, last = writers
        if others:
            (folder / last).unlink(missing_ok=True)
        for name in writers:
            Path(scratch, name).replace(folder / name)


def write_whole(path: str | os.PathLike[str], write: Callable[[Path], object]) -> None:
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_together(path.parent, {path.name: write})


def sweep(folder: Path) -> None:
    """Remove what a killed process left half written."""
    for scratch in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def cache_folder() -> Path:
    return Path(os.environ.get("JAXPOISON_CACHE") or platformdirs.user_cache_dir("jaxpoison"))
