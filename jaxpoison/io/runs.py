"""The folder that one attack writes."""

import json
import tempfile
from pathlib import Path
from typing import Any

from jaxpoison.errors import InputError, require
from jaxpoison.graph.data import Graph
from jaxpoison.io import npz

FORMAT_VERSION = 1
FILES = ("poisoned.npz", "result.json")


def prepare(folder: Path, source: Path, overwrite: bool) -> None:
    """Fail now, not after the attack, if `folder` cannot take a run without losing something."""
    for path in (folder / name for name in FILES):
        if path.exists():
            is_input = source.exists() and path.samefile(source)
            require(not is_input, f"{path} is the input; choose another --out")
            require(overwrite, f"{path} already exists; choose another --out, or pass --overwrite")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from error


def write(folder: Path, poisoned: Graph, result: dict[str, Any]) -> None:
    """Write both files in full before either takes its name."""
    text = json.dumps({"format_version": FORMAT_VERSION, **result}, indent=2, allow_nan=False)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        graph_path, result_path = (Path(scratch, name) for name in FILES)
        with graph_path.open("wb") as file:
            npz.write(file, poisoned)
        result_path.write_text(text + "\n", encoding="utf-8")
        for path in (graph_path, result_path):
            path.replace(folder / path.name)
