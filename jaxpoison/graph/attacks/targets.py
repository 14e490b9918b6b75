"""The nodes and the class that a user names, as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison.graph.data.graph import Graph


def numbered(graph: Graph, name: str, ids: Sequence[Any]) -> np.ndarray:
    """The numbers of the nodes with these ids, which may be given as text."""
    numbers = {str(each): number for number, each in enumerate(graph.node_ids)}
    for each in ids:
        require(str(each) in numbers, f"{name} names {str(each)!r}, which is no node's id")
    return np.array([*dict.fromkeys(numbers[str(each)] for each in ids)], np.int32)


def controlled(graph: Graph, controls: Sequence[Any] | None) -> np.ndarray:
    """A mask of the nodes that the attacker may touch."""
    mask = np.zeros(graph.num_nodes, bool)
    mask[numbered(graph, "controls", controls) if controls else slice(None)] = True
    return mask


def class_names(graph: Graph) -> list[Any]:
    """`graph.classes` as the data spells them."""
    spelled = graph.origin.classes if graph.origin else {}
    return [spelled.get(each, each) for each in graph.classes.tolist()]


def class_position(graph: Graph, label: Any) -> int:
    """Where the class that the data spells as `label` stands in `graph.classes`."""
    names = [*map(str, class_names(graph))]
    if str(label) not in names:
        raise InputError(f"target_class must be one of {', '.join(names)}, not {str(label)!r}")
    return names.index(str(label))
