"""The folder that one attack writes."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxpoison.errors import InputError, require
from jaxpoison.io.atomic import Writers, write_together

FORMAT_VERSION = 1
REPORT = "result.json"


def prepare(folder: Path, files: Iterable[str], inputs: Sequence[Path], overwrite: bool) -> None:
    """Fail now, not after the attack, if `folder` cannot take a run without losing something."""
    for path in (folder / name for name in (*files, REPORT)):
        if path.exists():
            is_input = any(source.exists() and path.samefile(source) for source in inputs)
            require(not is_input, f"{path} is the input; choose another --out")
            require(overwrite, f"{path} already exists; choose another --out, or pass --overwrite")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from error


def write(folder: Path, files: Writers, report: dict[str, Any]) -> None:
    """Write the files and the report, all or none."""
    text = json.dumps({"format_version": FORMAT_VERSION, **report}, indent=2, allow_nan=False)
    write_together(folder, {**files, REPORT: lambda path: path.write_text(text + "\n", "utf-8")})
