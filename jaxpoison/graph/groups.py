"""A large graph, dealt into groups that a search can treat as small graphs.

A group is a random sample of the real nodes, with a few injected nodes that link to them alone.
No step then scores every partner, so a search's time grows only as fast as the graph.
"""

import math
from typing import Any, Self

import numpy as np
from flax import struct

GROUP_SIZE = 2048


class Groups(struct.PyTreeNode):
    nodes: (
        Any  # [groups, places]: real nodes, then injected ones; gaps name the node after the last
    )
    group: Any  # [nodes]
    place: Any  # [nodes]
    width: int = struct.field(pytree_node=False)  # places for real nodes

    @classmethod
    def deal(cls, rng: np.random.Generator, real: int, injected: int, degree: int) -> Self:
        """Groups in each of which an injected node can find `degree` partners."""
        count = max(min(real // max(GROUP_SIZE, 2 * degree), injected), 1)
        width = math.ceil(real / count)
        turns = np.concatenate([rng.permutation(real), width * count + np.arange(injected)])
        place, group = np.divmod(turns.astype(np.int32), count)
        nodes = np.full((count, place.max() + 1), real + injected, np.int32)
        nodes[group, place] = np.arange(real + injected)
        return cls(nodes, group, place, width)
