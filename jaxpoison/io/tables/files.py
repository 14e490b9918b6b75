"""Which files of a folder hold what, by their names."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data.split import PARTS, WORDS, part_named
from jaxpoison.io.tables import rdf, records

_TEXT = (".csv", ".tsv", ".txt", "")
PARQUET = (".parquet", ".pq")
TABLES = (*(each + packed for each in _TEXT for packed in ("", ".gz")), *PARQUET)
OTHERS = tuple(each + packed for each in records.SUFFIXES + rdf.SUFFIXES for packed in ("", ".gz"))


def suffix_of(path: Path) -> str:
    """Such as ".csv.gz"."""
    known = [each for each in TABLES + OTHERS if each and path.name.lower().endswith(each)]
    return max(known, key=len, default=".txt")


def stem_of(path: Path) -> str:
    return path.name.lower().removesuffix(suffix_of(path))


def find(folder: Path, *stems: str) -> Path | None:
    """The folder's one table with any of `stems` as its name, in any case."""
    return find_by(folder, stems.__contains__)


def find_first(folder: Path, stems: Iterable[str], start: str = "") -> Path | None:
    """The table of the first of `stems` that has one, under a name that begins with `start`."""
    return next(filter(None, (find(folder, start + stem) for stem in stems)), None)


def find_by(folder: Path, fits: Callable[[str], object]) -> Path | None:
    """The folder's one table whose stem `fits`. Delimited text and Parquet come first."""
    found = [
        path
        for path in sorted(folder.iterdir())
        if not re.search(r"^[.~]|\.[a-z]\w*$", stem_of(path))
        and fits(stem_of(path))
        and path.is_file()
    ]
    found = [path for path in found if suffix_of(path) in TABLES] or found
    require(len(found) < 2, f"{' and '.join(map(str, found[:2]))} both exist; keep one")
    return found[0] if found else None


def part_files(folder: Path, loosely: bool) -> dict[str, Path]:
    """The table of each part of a split, if training has one.

    It is named as `train.txt` or `train_ids.txt` is or, `loosely`, as `wn_train.txt`.
    """

    def parts_in(stem: str) -> list[str]:
        words = re.split(r"[-_. ]", stem) if loosely else [stem]
        return [*filter(None, map(part_named, words))]

    def like(part: str) -> Path | None:
        return find_by(folder, lambda stem: parts_in(stem) == [part])

    found = {part: find_first(folder, WORDS[part]) for part in PARTS}
    if not found["idx_train"] and like("idx_train"):
        found = {part: found[part] or like(part) for part in PARTS}
    return {part: path for part, path in found.items() if path and found["idx_train"]}


def lone_table(folder: Path) -> Path | None:
    """The folder's table of facts: one that is named so, or its only one."""
    tables = [p for p in folder.glob("[!.]*") if p.name.lower().endswith(suffix_of(p))]
    tables = [p for p in tables if not re.match(r"readme|license|result\.json$", p.name.lower())]
    return find_first(folder, ("triples", "facts")) or (tables[0] if len(tables) == 1 else None)


def graph_files(path: Path) -> tuple[Path | None, Path | None]:
    """The tables of nodes and of edges in a folder, or beside one of them.

    Their names may share a start, as `musae_PTBR_target.csv` and `musae_PTBR_edges.csv` do.
    """
    name = re.compile(r"(.*[-_. ])?(edges|edge_?list|nodes|node_?list|vertices|target)")
    folder, start = path, ""
    if not path.is_dir():
        if not (match := name.fullmatch(stem_of(path))):
            return None, None
        folder, start = path.parent, match[1] or ""
    elif not find(folder, "edges") and (
        edges := find_by(folder, re.compile(r".*[-_. ]edges$").match)
    ):
        start = stem_of(edges).removesuffix("edges")

    edges = find_first(folder, ("edges", "edgelist", "edge_list"), start)
    others = ("nodelist", "node_list", "vertices", "target") if edges else ()
    return find_first(folder, ("nodes", *others), start), edges


def feature_file(edges: Path) -> Path | None:
    """MUSAE's lists of features, beside its `edges`."""
    start = stem_of(edges).removesuffix("edges")
    names = f"{start}features.json", f"{start[:-1]}.json"
    return next((p for p in sorted(edges.parent.iterdir()) if p.name.lower() in names), None)


def left_unread(path: Path, read: Iterable[Path]) -> list[str]:
    """What to say of the other files in a folder, or of the other tables beside a file."""
    names = {each.name for each in read}
    others = [
        each.name
        for each in sorted(path.iterdir() if path.is_dir() else path.parent.glob("*.*"))
        if each.name not in names and each.name[0] != "." and each.is_file()
        if path.is_dir() or each.name.lower().endswith(suffix_of(each))
    ]
    return unread("file", others)
