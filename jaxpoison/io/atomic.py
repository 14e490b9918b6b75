"""Files that appear whole or not at all."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

Writers = Mapping[str, Callable[[Path], object]]


def write_together(folder: Path, writers: Writers) -> None:
    """Write every named file in full before any takes its name."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        for name, write in writers.items():
            write(Path(scratch, name))
        for name in writers:
            Path(scratch, name).replace(folder / name)
