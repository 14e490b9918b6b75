"""Facts in OpenKE's layout: ids as head, tail and relation, under a line that counts them."""

import functools
import re
from collections.abc import Sequence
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
NAME_ROW, FACT_ROW = r"(\S.*?)[ \t]+([0-9]+)", r"[ \t]+".join(["[0-9]{1,18}"] * 3)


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


def _rows(path: Path, row: str, form: str) -> str:
    """The text below the count, once every line is blank or a `row` and the count is right."""
    text = read_text(path).content.replace("\r\n", "\n").replace("\r", "\n")
    first = text.lstrip().partition("\n")[0].strip()
    require(first.isdecimal(), "its first line must be the number of rows")
    count, text = int(first[:30]), text.replace(first, "", 1)
    if fault := re.search(rf"(?m)^(?![ \t]*(?:{row})?[ \t]*$).*", text):
        line = text.count("\n", 0, fault.start()) + 1
        raise InputError(f"line {line} is {fault[0].strip()[:80]!r}; rows must be {form}")
    found = len(re.findall(r"(?m)^[ \t]*\S", text))
    require(count == found, f"its first line says {count} rows, but {found} follow")
    return text


def _read_names(path: Path) -> tuple[str, ...]:
    with naming(path):
        rows = re.findall(rf"(?m){NAME_ROW}[ \t]*$", _rows(path, NAME_ROW, "a name and an id"))
        names, ids = {int(number): name for name, number in rows}, range(len(rows))
        require(names.keys() == {*ids}, f"its ids must run from 0 to {len(ids) - 1}, once each")
        return tuple(names[i] for i in ids)


def _read_ids(path: Path) -> np.ndarray:
    with naming(path):
        text = _rows(path, FACT_ROW, "three ids: head, tail, relation")
    return np.fromstring(text.strip(), np.int64, sep=" ").reshape(-1, 3)[:, [0, 2, 1]]
