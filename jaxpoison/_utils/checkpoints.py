"""Saved progress, so that the same call can go on from where it was stopped."""

import functools
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxpoison import __version__
from jaxpoison._utils import hosts
from jaxpoison._utils.arrays import load_tree, save_tree
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.fingerprint import DIGEST, fingerprint, user_code
from jaxpoison._utils.sharding import to_host
from jaxpoison._utils.timing import Stopwatch

Folder = str | os.PathLike[str] | None
KIND = "checkpoint"
PERIOD_SECONDS = 5.0
MOST_TIME_SAVING = 0.03
_log = logging.getLogger("jaxpoison")
_opened: set[Path] = set()


class Checkpoint(Stopwatch):
    """One stage's file in `folder`; with no folder, only a stopwatch.

    The file is named by our version and a digest of `inputs`, so no other run can read it or write
    over it. A stage whose inputs hold a user's code has no file.
    Of several hosts only the leader touches it, so they need no disk in common.
    """

    def __init__(self, folder: Folder = None, stage: str = "", *inputs: Any) -> None:
        self.path, self._earlier_seconds, self._is_timed = None, 0.0, False
        if folder is not None and (hosts.is_leader() or hosts.in_step()):
            self.path = _path(Path(folder).expanduser(), stage, inputs)
        self._next_save = time.monotonic() + PERIOD_SECONDS

    def __enter__(self) -> Self:
        if self._is_timed:
            self._earlier_seconds = self.run_seconds
        self._is_timed = True
        return super().__enter__()

    @property
    def run_seconds(self) -> float:
        """Over every use as a context, and the processes that this one carries on from."""
        return self._earlier_seconds + super().run_seconds

    @property
    def due(self) -> bool:
        return bool(self.path) and hosts.broadcast_from_leader(time.monotonic() >= self._next_save)

    def load(self) -> Any:
        """The dicts and lists of arrays that were last saved, or None."""
        if not (self.path and hosts.broadcast_from_leader(self.path.exists())):
            return None
        try:
            saved = _read(self.path)
        except InputError as error:
            raise InputError(f"{error}; delete it to redo that stage") from error
        self._earlier_seconds = float(saved["seconds"])
        return saved["state"]

    def save(self, state: Any) -> None:
        if self.path:
            started, state = time.monotonic(), to_host(state)
            if hosts.is_leader():
                save_tree(self.path, KIND, {"state": state, "seconds": self.run_seconds})
            now = time.monotonic()
            self._next_save = now + max(PERIOD_SECONDS, (now - started) / MOST_TIME_SAVING)

    def restore[Tree](self, like: Tree, leaves: list[np.ndarray]) -> Tree:
        """Saved `leaves` in the structure of `like`."""
        expected, structure = jax.tree.flatten(like)
        require(
            [*map(np.shape, leaves)] == [*map(np.shape, expected)],
            f"{self.path} does not fit this run; delete it to redo that stage",
        )
        return jax.tree.unflatten(structure, leaves)

    def remember(self, compute: Callable[[], Any]) -> Any:
        """The lists and dicts of arrays that `compute` returns, computed only once."""
        with self:
            if (value := self.load()) is None:
                self.save(value := compute())
        return value

    def loop[Tree](
        self, step: Callable[[int, Tree], Tree], carry: Tree, count: int, on_steps: Callable
    ) -> Tree:
        """`carry` after `count` steps, of which those already saved are not made again."""
        with self:
            done = 0
            if saved := self.load():
                done, carry = int(saved["done"]), self.restore(carry, saved["carry"])
                on_steps(done)
            for number in range(done, count):
                carry = step(number, carry)
                if self.due or number + 1 == count:
                    self.save({"done": number + 1, "carry": jax.tree.leaves(carry)})
                on_steps(1)
            return jax.block_until_ready(carry)


def remember_each(jobs: Sequence[tuple[Checkpoint, Callable[[], Any]]]) -> Iterator[Any]:
    """`Checkpoint.remember` for each job in turn, with the missing ones shared among devices."""
    known = [saved.load() for saved, _ in jobs]
    made = hosts.share_out([job[1] for job, old in zip(jobs, known, strict=True) if old is None])
    for (saved, _), value in zip(jobs, known, strict=True):
        if value is None:
            with saved:
                saved.save(value := next(made))
        yield value


def _path(folder: Path, stage: str, inputs: tuple[Any, ...]) -> Path | None:
    if names := user_code(*inputs):
        _say_not_saved(names[0])
        return None
    path = folder / f"{stage}-{__version__}-{fingerprint(jax.default_backend(), *inputs)}.npz"
    # A run that resumes finds its first stage. Later ones may be missing in any case.
    if folder not in _opened and not path.exists() and (found := [*folder.glob(f"*-{DIGEST}.npz")]):
        is_ours = any(f"-{__version__}-" in each.name for each in found)
        _log.warning(
            "%s holds checkpoints of %s, so this run starts over; delete those if they are of "
            "no more use",
            folder,
            "other data or settings" if is_ours else "another version of jaxpoison",
        )
    _opened.add(folder)
    return path


@functools.cache
def _say_not_saved(name: str) -> None:
    _log.warning(
        "work that involves %s is not saved, since a change to it could not be seen. "
        "To resume that too, pass jaxpoison.resumable(%s, name)",
        name,
        name,
    )


def _read(path: Path) -> Any:
    if not hosts.in_step():
        return load_tree(path, KIND)
    content = hosts.broadcast_from_leader(path.read_bytes() if hosts.is_leader() else b"")
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(content)
        return load_tree(path if hosts.is_leader() else copy, KIND)
