"""Each edge in both directions, for models that weigh edges one by one."""

from typing import Self

import jax.numpy as jnp
import jraph
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.ops.sparse import IN_BOUNDS


class Arcs(struct.PyTreeNode):
    """Sorted by receiver. Here nodes and arcs run along the first axis, as gathers prefer."""

    senders: Array
    receivers: Array
    live: Array  # [arcs, 1]: 0 for padding

    @classmethod
    def of(cls, graph: Graph) -> Self:
        receivers, senders = graph.adjacency().nonzero()
        # One padding arc, so that there is always one to repeat.
        ends = (np.r_[each, graph.num_nodes - 1].astype(np.int32) for each in (senders, receivers))
        live = np.append(np.ones(len(senders)), 0).astype(np.float32)[:, None]
        return cls(*map(jnp.asarray, (*ends, live)))

    def sent(self, values: Array) -> Array:
        return values.at[self.senders].get(**IN_BOUNDS)

    def received(self, values: Array) -> Array:
        return values.at[self.receivers].get(indices_are_sorted=True, **IN_BOUNDS)

    def total(self, values: Array, nodes: int) -> Array:
        """The sum over each node's incoming arcs."""
        return jraph.segment_sum(values * self.live, self.receivers, nodes, indices_are_sorted=True)
