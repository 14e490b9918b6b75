"""The folder that one command writes: its results or, until it ends, its checkpoints."""

import contextlib
import dataclasses
import importlib.metadata
import json
import logging
import platform
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxpoison import __version__
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.files import Writers, sweep, write_together
from jaxpoison._utils.fingerprint import DIGEST, fingerprint
from jaxpoison._utils.hosts import is_leader
from jaxpoison._utils.sharding import device_count
from jaxpoison._utils.timing import Stopwatch

FORMAT_VERSION = 1
REPORT = "result.json"
UNFINISHED = "unfinished"
_log = logging.getLogger("jaxpoison")
LIBRARIES = ("jax", "jaxlib", "flax", "optax", "jraph", "chex", "numpy", "scipy")


@contextlib.contextmanager
def running(
    folder: Path,
    settings: Any,
    data: Any,
    files: Iterable[str],
    inputs: Sequence[Path],
    overwrite: bool,
) -> Iterator[Path]:
    """Yields the folder for checkpoints, which is kept only if the block fails.

    Fails now, not after the attack, if `folder` cannot take the run without losing something.
    `settings` and `data` tell the run from any other.
    """
    command = f"{UNFINISHED}-{__version__}-{fingerprint(settings)}"
    own = folder / f"{command}-{fingerprint(data)}"
    if not is_leader():
        yield own
        return
    others = [each for each in folder.glob(f"{UNFINISHED}-*{DIGEST}") if each != own]
    for other in () if overwrite else others:
        require(
            not other.name.startswith(command),
            f"the input has changed since the unfinished run in {folder} began; "
            "pass --overwrite to start over, or choose another --out",
        )
        require(
            not other.name.startswith(f"{UNFINISHED}-{__version__}-"),
            f"{folder} holds another run, unfinished; repeat its command to finish it, "
            "choose another --out, or pass --overwrite to start over",
        )
        _log.warning("%s is from another version of jaxpoison, so this run starts over", other)
    stale = [path for path in files_in(folder) if not _is_input(path, inputs)]
    for path in (folder / name for name in (*files, REPORT)):
        if path.exists():
            require(not _is_input(path, inputs), f"{path} is the input; choose another --out")
            # This run's own files are there only if it was killed while they took their names.
            require(
                overwrite or (own / REPORT).exists(),
                f"{path} already exists; choose another --out, or pass --overwrite",
            )
    require_writable(own, folder)
    sweep(folder)
    sweep(own)
    try:
        yield own
    except BaseException:
        with contextlib.suppress(OSError):
            own.rmdir()
        raise
    for path in set(stale) - set(files_in(folder)):
        path.unlink()
    for each in (own, *others):
        shutil.rmtree(each, ignore_errors=True)


def require_writable(folder: Path, name: Path) -> None:
    """Make `folder` now, so that no work is done for nothing. Errors call it `name`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {name}: {error.strerror}") from error


def write(own: Path, files: Writers, report: dict[str, Any]) -> None:
    """Write the files and the report, all or none, beside the folder that `running` gave."""
    report = {"format_version": FORMAT_VERSION, **report, "files": list(files)}
    text = json.dumps(report, indent=2, allow_nan=False) + "\n"

    def write_report(path: Path) -> None:
        path.write_text(text, "utf-8")
        (own / REPORT).touch()

    if is_leader():
        write_together(own.parent, {**files, REPORT: write_report})


def files_in(folder: Path) -> list[Path]:
    """The files that the run in `folder` says it wrote."""
    try:
        paths = [folder / name for name in json.loads((folder / REPORT).read_bytes())["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [p for p in paths if p.is_file() and p.resolve().is_relative_to(folder.resolve())]


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    return any(each.exists() and path.samefile(each) for each in inputs)


def settings_of(cfg: Any) -> dict[str, Any]:
    """A config as JSON can hold it."""
    return dataclasses.asdict(
        cfg, dict_factory=lambda items: {k: getattr(v, "__name__", v) for k, v in items}
    )


def environment(watch: Stopwatch) -> dict[str, Any]:
    libraries = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {
        "versions": {"jaxpoison": __version__, "python": platform.python_version(), **libraries},
        "device": jax.devices()[0].device_kind,
        "devices": device_count(),
        "compile_seconds": watch.compile_seconds,
        "total_seconds": watch.seconds,
    }
