"""A small neighbourhood, laid out in rings."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

RADII = (0.0, 0.55, 1.0)


class Picture(NamedTuple):
    caption: str
    nodes: list[dict[str, Any]]  # name, kind, x and y from -1 to 1, and the outer ring's angle
    edges: list[dict[str, Any]]  # ends, as places in `nodes`, and whether it is poison


def rings(
    caption: str,
    centre: Hashable,
    branches: Mapping[Any, Sequence[Any]],
    edges: Mapping[tuple[Any, Any], bool],
    about: Mapping[Any, tuple[str, str]],
) -> Picture:
    """`branches` lie around `centre`, each with its leaves. `about` is each one's name and kind."""
    places, turn = {centre: (0, 0.0)}, 0.0
    total = sum(max(len(leaves), 1) for leaves in branches.values())
    for branch, leaves in branches.items():
        width = max(len(leaves), 1)
        places[branch] = 1, (turn + width / 2) / total
        places |= {leaf: (2, (turn + i + 0.5) / total) for i, leaf in enumerate(leaves)}
        turn += width
    radii = RADII if any(branches.values()) else (0.0, 1.0)
    nodes = [
        {
            "name": about[node][0],
            "kind": about[node][1],
            "degrees": round(360 * angle, 1) if ring == len(radii) - 1 else None,
            "x": round(radii[ring] * math.cos(math.tau * angle), 3),
            "y": round(radii[ring] * math.sin(math.tau * angle), 3),
        }
        for node, (ring, angle) in places.items()
    ]
    numbers = {node: i for i, node in enumerate(places)}
    shown = {ends: is_poison for ends, is_poison in edges.items() if set(ends) <= numbers.keys()}
    links = [{"ends": [numbers[end] for end in ends], "poison": it} for ends, it in shown.items()]
    return Picture(caption, nodes, links)
