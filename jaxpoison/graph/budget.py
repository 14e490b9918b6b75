"""How much an attack may add, and which edges keep it within that."""

import math
from fractions import Fraction
from typing import Any, Self

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph
from jaxpoison.graph.propagation import Edits


class Budget(struct.PyTreeNode):
    """Exactly `nodes` nodes and `edges` edges join `real` nodes; none exceeds `max_degree`."""

    real: int = struct.field(pytree_node=False)
    nodes: int = struct.field(pytree_node=False)
    edges: int = struct.field(pytree_node=False)
    max_degree: int = struct.field(pytree_node=False)
    # Further limits, under stealth or evasion.
    degrees: Any = None  # [injected]: each one's own most edges, in place of `max_degree`
    allowed: Any = None  # [injected, nodes]: its possible partners
    label_caps: Any = None  # [classes]: the most injected nodes with each label
    label_pool: Any = None  # [injected]: labels within those caps

    @classmethod
    def of(cls, graph: Graph, cfg: AttackConfig) -> Self:
        real = graph.num_nodes
        # In floating point, 0.29 * 100 rounds down to 28.
        share = Fraction(cfg.ratio).limit_denominator(10**8) * real
        degree = Fraction(2 * graph.num_edges, real)
        if cfg.mean_degree is not None:
            degree = Fraction(cfg.mean_degree).limit_denominator(10**8)
        nodes, edges = math.floor(share), math.floor(share * degree)
        require(
            nodes >= 1,
            f"ratio {cfg.ratio} is too small to inject one node into a graph of {real} nodes; "
            f"use at least {math.ceil(1e6 / real) / 1e6:g}",
        )
        require(
            edges >= 1,
            f"ratio {cfg.ratio} at mean degree {float(degree):.3g} is too small for one edge; "
            "raise ratio or mean_degree",
        )
        require(edges <= nodes * real, f"{edges} edges do not fit on {nodes} injected nodes")
        cap = real if cfg.degree_cap is None else math.floor(cfg.degree_cap * edges / nodes)
        return cls(real, nodes, edges, min(max(cap, math.ceil(edges / nodes)), real))

    def room(self, edits: Edits) -> Array:
        """How many more edges each injected node may take."""
        return (
            (self.max_degree if self.degrees is None else self.degrees)
            + 1
            - edits.degree[self.real :]
        )

    def open_nodes(self, edits: Edits) -> Array:
        """A mask of the nodes that may be the second end of the next edge."""
        room = self.room(edits)
        # An edge between two injected nodes uses room twice, and must leave enough to finish.
        spare = room.sum() > self.edges - edits.count
        return jnp.concatenate([jnp.ones(self.real, bool), (room > 0) & spare])

    def partners(self, edits: Edits, source: Array) -> Array:
        """A mask of the nodes that node `source` may link to next."""
        free = (self.open_nodes(edits) & ~edits.neighbours(source)).at[source].set(False)
        return free if self.allowed is None else free & self.allowed[source - self.real]

    def open_labels(self, labels: Array, node: Array, classes: int) -> Array:
        """A mask of the labels that injected node number `node` may take."""
        if self.label_caps is None:
            return jnp.ones(classes, bool)
        return (jnp.bincount(labels, length=classes) < self.label_caps).at[labels[node]].set(True)

    def best_edge(self, edits: Edits, gains: Array) -> Array:
        """The two ends of the legal edge that scores highest in `[injected, nodes]` `gains`."""
        ends = jnp.concatenate([edits.edges, edits.edges[:, ::-1]])
        rows = jnp.where(ends[:, 0] >= self.real, ends[:, 0] - self.real, self.nodes)
        injected = jnp.arange(self.nodes)
        legal = (self.room(edits) > 0)[:, None] & self.open_nodes(edits)[None]
        legal = legal if self.allowed is None else legal & self.allowed
        gains = jnp.where(legal, gains, -jnp.inf).at[rows, ends[:, 1]].set(-jnp.inf, mode="drop")
        gains = gains.at[injected, self.real + injected].set(-jnp.inf)
        # Two small argmaxes: XLA vectorises max, but not argmax.
        node = gains.max(axis=1).argmax()
        return jnp.stack([self.real + node, gains[node].argmax()], dtype=jnp.int32)
