"""Facts as text: tab-separated names, or OpenKE's ids."""

import re
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from jaxpoison.errors import InputError, naming, require
from jaxpoison.kg.data import PARTS, KnowledgeGraph, first_occurrences

HEADER = ["head", "relation", "tail"]
QUOTED = re.compile(r'"(?:[^"]|"")*"')
SUFFIXES = (".txt", ".tsv", "")
OPENKE_FILES = tuple(f"{stem}2id.txt" for stem in ("entity", "relation", *PARTS))


def read_folder(folder: Path) -> KnowledgeGraph:
    """A folder in OpenKE's layout, or with train, valid and test files of names."""
    files = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    if "train2id.txt" in files:
        missing = [name for name in OPENKE_FILES if name not in files]
        require(not missing, f"{folder} is in OpenKE's layout, but lacks {', '.join(missing)}")
        return read_openke([files[name] for name in OPENKE_FILES])
    parts = []
    for part in PARTS:
        found = [files[part + suffix] for suffix in SUFFIXES if part + suffix in files]
        require(found, f"{folder} has no {part}.txt, {part}.tsv or {part}2id.txt")
        require(len(found) == 1, f"{found[0]} and {found[-1]} both exist; keep one")
        parts.append(read_facts(found[0]))
    with naming(folder):
        return _without_repeats(KnowledgeGraph.from_names(*parts))


def read_archive(path: Path) -> KnowledgeGraph:
    """A checked download that holds train.txt, valid.txt and test.txt."""
    with tarfile.open(path) as archive:
        files = {PurePosixPath(member.name).stem: archive.extractfile(member) for member in archive}
        parts = {stem: _facts(file.read()) for stem, file in files.items() if file}
    return _without_repeats(KnowledgeGraph.from_names(**parts))


def read_openke(paths: Sequence[Path]) -> KnowledgeGraph:
    """The files of `OPENKE_FILES`, in that order."""
    entities, relations = map(_read_names, paths[:2])
    parts = [_read_ids(path) for path in paths[2:]]
    with naming(paths[0].parent):
        return _without_repeats(KnowledgeGraph(entities, relations, *parts))


def read_facts(path: Path) -> list[list[str]]:
    """Lines of head, relation and tail names, under an optional header."""
    with naming(path):
        return _facts(path.read_bytes())


def write_table(path: Path, rows: Iterable[Sequence[object]], *more_columns: str) -> None:
    """Facts by name, each followed by its values for `more_columns`."""
    lines = ("\t".join(map(_quoted, row)) + "\n" for row in (HEADER + list(more_columns), *rows))
    path.write_text("".join(lines), encoding="utf-8", newline="")


def _lines(content: bytes) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"it is not UTF-8 text; save it as UTF-8 ({error})") from error
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _facts(content: bytes) -> list[list[str]]:
    lines = list(_lines(content))
    first = [name.lower() for name in _cells(lines[0][1])] if lines else []
    columns = [first.index(name) for name in HEADER] if set(HEADER) <= set(first) else None
    facts = []
    for number, line in lines[1:] if columns else lines:
        cells = _cells(line if columns else line.strip())
        fact = [cells[i] for i in columns if i < len(cells)] if columns else cells
        if len(fact) != 3 or not all(fact) or (columns and any(cells[len(first) :])):
            raise InputError(f"line {number} is not three names with tabs between: {line[:80]!r}")
        facts.append(fact)
    return facts


def _cells(line: str) -> list[str]:
    """Only a cell quoted from end to end is unquoted: raw dumps hold names like `"Al"_Smith`."""
    cells = [cell.strip() for cell in line.split("\t")]
    if '"' not in line:
        return cells
    return [
        cell[1:-1].replace('""', '"').strip() if QUOTED.fullmatch(cell) else cell for cell in cells
    ]


def _quoted(cell: object) -> str:
    text = str(cell)
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _counted_lines(path: Path) -> list[tuple[int, str]]:
    """The lines under OpenKE's count, which shows whether the file is whole."""
    lines = list(_lines(path.read_bytes()))
    require(lines and lines[0][1].strip().isdecimal(), "its first line must be the number of rows")
    count = int(lines.pop(0)[1])
    require(count == len(lines), f"its first line says {count} rows, but {len(lines)} follow")
    return lines


def _read_names(path: Path) -> tuple[str, ...]:
    with naming(path):
        names = {}
        lines = _counted_lines(path)
        for number, line in lines:
            fields = line.strip().rsplit(maxsplit=1)
            if len(fields) != 2 or not fields[1].isdecimal():
                raise InputError(f"line {number} is not a name and an id: {line[:80]!r}")
            names[int(fields[1])] = fields[0]
        ids = range(len(lines))
        require(names.keys() == set(ids), f"its ids must run from 0 to {len(ids) - 1}, once each")
        return tuple(names[i] for i in ids)


def _read_ids(path: Path) -> np.ndarray:
    with naming(path):
        lines = [line for _, line in _counted_lines(path)]
        try:
            ids = np.loadtxt(lines, np.int64, ndmin=2) if lines else np.zeros((0, 3), np.int64)
        except ValueError as error:
            raise InputError(f"rows must be three ids: head, tail, relation ({error})") from error
        require(ids.shape[1] == 3, "rows must be three ids: head, tail, relation")
        return ids[:, [0, 2, 1]]


def _without_repeats(kg: KnowledgeGraph) -> KnowledgeGraph:
    parts = (getattr(kg, part) for part in PARTS)
    unique = (facts[first_occurrences(kg.codes(facts))] for facts in parts)
    return KnowledgeGraph(kg.entities, kg.relations, *unique)
