"""The data sets of a reproduction, by the names that its tables give them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxpoison import datasets
from jaxpoison._utils.errors import require
from jaxpoison.io.graph import npz
from jaxpoison.kg import KnowledgeGraph

# The paper's text names it, but it has no public address in this form.
LOCAL_GRAPH = "dblp"


def by_name(given: Sequence[str]) -> dict[str, str]:
    named = {_name(each): each for each in given}
    require(len(named) == len(set(given)), f"two data sets would share a name: {' '.join(given)}")
    return named


def load(source: str, seed: int, kind: type) -> Any:
    if _is_local_graph(source):
        path = Path(os.environ.get("JAXPOISON_DATA", ""), f"{source}.npz").expanduser()
        require(path.is_file(), f"{path.name} is not in the folder that JAXPOISON_DATA names")
        data: Any = npz.read(path, seed, largest_component=True)
    else:
        data = datasets.load(datasets.for_facts(source) if kind is KnowledgeGraph else source, seed)
    require(isinstance(data, kind), f"{source} is a {type(data).__name__}, not a {kind.__name__}")
    return data


def _is_local_graph(source: str) -> bool:
    return source == LOCAL_GRAPH and not Path(source).exists()


def _name(source: str) -> str:
    """A file is not prepared as a named data set is, so it must not pass for one."""
    if _is_local_graph(source):
        return source
    if name := datasets.name_of(source):
        return name
    stem = Path(source).resolve().name.partition(".")[0] or source
    return stem + "-own" * (stem in (*datasets.NAMES, *datasets.KG_NAMES, LOCAL_GRAPH))
