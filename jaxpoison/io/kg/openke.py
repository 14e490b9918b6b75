"""Facts in OpenKE's layout: ids as head, tail and relation, under a line that counts them."""

import functools
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison._utils.files import Writers
from jaxpoison._utils.logging import announce
from jaxpoison.io.tables.decoding import read_text
from jaxpoison.io.tables.files import left_unread
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph
from jaxpoison.kg.data.split import sizes, tidy_parts

FILES = tuple(f"{stem}2id.txt" for stem in ("entity", "relation", *PARTS))
THREE_IDS = "rows must be three ids: head, tail, relation"


class Source(NamedTuple):
    """The graph that was read, the rows of `train2id.txt` with any repeats, and the five files."""

    clean: KnowledgeGraph
    train: np.ndarray
    paths: Sequence[Path]
    format: str = "openke"


def find_files(folder: Path) -> list[Path]:
    """Those of `FILES`, or none if the folder is in another layout."""
    files = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    if "train2id.txt" not in files:
        return []
    missing = [name for name in FILES if name not in files]
    require(not missing, f"{folder} is in OpenKE's layout, but lacks {', '.join(missing)}")
    return [files[name] for name in FILES]


def read_files(paths: Sequence[Path], announced: bool = True) -> KnowledgeGraph:
    """The files of `FILES`, in that order."""
    entities, relations = map(_read_names, paths[:2])
    parts = dict(zip(PARTS, map(_read_ids, paths[2:]), strict=True))
    with naming(paths[0].parent):
        kg, _, changes = tidy_parts(entities, relations, parts, 0)
    if announced:
        announce(paths[0].parent, [sizes(kg), *changes, *left_unread(paths[0].parent, paths)])
    return kg.with_source(Source(kg, parts["train"], paths))


def writers(kg: KnowledgeGraph) -> Writers:
    """A writer for each of `FILES`. Training rows keep their order, and added facts follow."""
    train, read = kg.train, kg.source.train
    if edits := kg.edits(kg.source.clean, read):
        train = np.concatenate([read[~edits[0]], edits[1]])
    made = [functools.partial(_write_names, names) for names in (kg.entities, kg.relations)]
    made += [functools.partial(_write_ids, facts) for facts in (train, kg.valid, kg.test)]
    return dict(zip(FILES, made, strict=True))


def _write_names(names: Sequence[str], path: Path) -> None:
    lines = "".join(f"{name}\t{i}\n" for i, name in enumerate(names))
    path.write_text(f"{len(names)}\n{lines}", "utf-8", newline="")


def _write_ids(facts: np.ndarray, path: Path) -> None:
    np.savetxt(path, facts[:, [0, 2, 1]], "%d", header=str(len(facts)), comments="")


def _counted(path: Path) -> tuple[int, str]:
    """The count, and the text with the count's line left blank."""
    text = io.StringIO(read_text(path).content, None).read()
    first = text.lstrip().partition("\n")[0].strip()
    require(first.isdecimal(), "its first line must be the number of rows")
    return int(first[:30]), text.replace(first, "", 1)


def _require_count(count: int, found: int) -> None:
    require(count == found, f"its first line says {count} rows, but {found} follow")


def _lines(text: str) -> Iterable[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip())


def _read_names(path: Path) -> tuple[str, ...]:
    with naming(path):
        (count, text), rows = _counted(path), []
        for number, line in _lines(text):
            fields = line.strip().rsplit(maxsplit=1)
            if len(fields) != 2 or not fields[1].isdecimal():
                raise InputError(f"line {number} is not a name and an id: {line.strip()[:80]!r}")
            rows.append((int(fields[1]), fields[0]))
        _require_count(count, len(rows))
        names, last = dict(rows), count - 1
        require(names.keys() == {*range(count)}, f"its ids must run from 0 to {last}, once each")
        return tuple(names[i] for i in range(count))


def _read_ids(path: Path) -> np.ndarray:
    with naming(path):
        count, text = _counted(path)
        try:
            ids = np.zeros((0, 3), np.int64)
            if text.strip():
                ids = np.loadtxt(io.BytesIO(text.encode()), np.int64, ndmin=2)
            ids = ids.reshape(len(ids), 3)
        except (ValueError, OverflowError):
            number, line = next((n, line) for n, line in _lines(text) if not _is_three_ids(line))
            raise InputError(f"line {number} is {line.strip()[:80]!r}; {THREE_IDS}") from None
        _require_count(count, len(ids))
        return ids[:, [0, 2, 1]]


def _is_three_ids(line: str) -> bool:
    cells = line.split()
    return len(cells) == 3 and all(c.isascii() and c.isdecimal() and len(c) < 19 for c in cells)
