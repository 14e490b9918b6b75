"""The data sets of a reproduction, by the names that its tables give them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxpoison import datasets
from jaxpoison.errors import require
from jaxpoison.io import npz
from jaxpoison.kg.data import KnowledgeGraph

# The paper's text names it, but it has no public address in this form.
LOCAL_GRAPH = "dblp"


def by_name(given: Sequence[str]) -> dict[str, str]:
    named = {Path(each).resolve().name.partition(".")[0] or each: each for each in given}
    require(len(named) == len(set(given)), f"two data sets would share a name: {' '.join(given)}")
    return named


def load(source: str, seed: int, kind: type) -> Any:
    if source == LOCAL_GRAPH and not Path(source).exists():
        path = Path(os.environ.get("JAXPOISON_DATA", ""), f"{source}.npz").expanduser()
        require(path.is_file(), f"{path.name} is not in the folder that JAXPOISON_DATA names")
        data: Any = npz.read(path, seed, largest_component=True)
    else:
        is_facts = source == "synthetic" and kind is KnowledgeGraph
        data = datasets.load("synthetic_kg" if is_facts else source, seed)
    require(isinstance(data, kind), f"{source} is a {type(data).__name__}, not a {kind.__name__}")
    return data
