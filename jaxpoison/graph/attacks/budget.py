"""How much an attack may add, and which edges keep it within that."""

import math
from fractions import Fraction
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.graph.attacks.config import AttackConfig
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.ops.classwise import columns
from jaxpoison.graph.ops.propagation import Edits

GROUP_SIZE = 2048  # near the size of the graphs on which the exact search was tuned


class Groups(struct.PyTreeNode):
    # [groups, places]: real nodes, then injected ones; gaps name the node after the last
    nodes: Any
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


class Budget(struct.PyTreeNode):
    """Exactly `nodes` nodes and `edges` edges join `real` nodes; none exceeds `max_degree`."""

    real: int = struct.field(pytree_node=False)
    nodes: int = struct.field(pytree_node=False)
    edges: int = struct.field(pytree_node=False)
    max_degree: int = struct.field(pytree_node=False)
    # Further limits, under stealth or evasion.
    degrees: Any = None  # [injected]: each one's own most edges, in place of `max_degree`
    allowed: Any = None  # [injected, nodes]: its possible partners; by place, if there are groups
    label_caps: Any = None  # [classes]: the most injected nodes with each label
    label_pool: Any = None  # [injected]: labels within those caps
    groups: Groups | None = None  # on a large graph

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

    @property
    def caps(self) -> Any:
        """The most edges on an injected node: one number, or one for each."""
        return self.max_degree if self.degrees is None else self.degrees

    @property
    def pairs(self) -> int:
        """How many edges a search has to choose from."""
        return self.nodes * (self.groups.nodes.shape[1] if self.groups else self.real + self.nodes)

    def room(self, edits: Edits) -> Array:
        """How many more edges each injected node may take."""
        return self.caps + 1 - edits.degree[self.real :]

    def admits(self, source: int, partners: np.ndarray) -> np.ndarray | bool:
        """On the host: whether stealth or evasion lets `source` link to each of `partners`."""
        if self.allowed is None:
            return True
        allowed, groups = self.allowed[source - self.real], self.groups
        if groups is None:
            return allowed[partners]
        return allowed[groups.place[partners]] & (groups.group[partners] == groups.group[source])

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

    def legal_gains(self, edits: Edits, gains: Array, stride: int = 1) -> Array:
        """`Influence.edge_gains` of the injected nodes, with -inf for each illegal edge."""
        injected = jnp.arange(self.real, self.real + self.nodes)
        loops = jnp.stack([injected, injected], axis=1)
        sources, partners = jnp.concatenate([edits.edges, edits.edges[:, ::-1], loops]).T
        is_listed = (sources >= self.real) & (partners % stride == 0)
        taken = jnp.where(is_listed, sources - self.real, self.nodes), partners // stride
        legal = (self.room(edits) > 0)[:, None] & self.open_nodes(edits)[None, ::stride]
        legal = legal if self.allowed is None else legal & self.allowed[:, ::stride]
        return jnp.where(legal, gains, -jnp.inf).at[taken].set(-jnp.inf, mode="drop")

    def best_edge(self, edits: Edits, gains: Array) -> Array:
        """The two ends of the legal edge that scores highest in `[injected, nodes]` `gains`."""
        gains = self.legal_gains(edits, gains)
        # Two small argmaxes: XLA vectorises max, but not argmax.
        node = gains.max(axis=1).argmax()
        return jnp.stack([self.real + node, gains[node].argmax()], dtype=jnp.int32)

    def by_group(self, edits: Edits) -> Self:
        """Each group's own budget, stacked, with places for node numbers."""
        groups: Any = self.groups
        size, (count, places) = self.real + self.nodes, groups.nodes.shape
        members = groups.nodes[:, groups.width :] - self.real
        allowed = (members < self.nodes)[:, :, None] & (groups.nodes < self.real)[:, None]
        if self.allowed is not None:
            allowed &= self.allowed.at[members].get(mode="clip")
        group, place = columns((groups.group, groups.place), edits.edges.T)
        taken = jnp.where((edits.edges[:, 0] < size) & (group[0] == group[1]), group[0], count)
        allowed = allowed.at[taken, place[0] - groups.width, place[1]].set(False, mode="drop")
        caps = jnp.broadcast_to(jnp.float32(self.caps), self.nodes)
        return self.replace(
            real=groups.width,
            nodes=places - groups.width,
            edges=math.ceil(self.edges / count),
            degrees=columns(caps, members) * (members < self.nodes),
            allowed=allowed,
            # Groups choose at once, so under stealth they could break the caps between them.
            label_caps=None if self.label_pool is None else jnp.zeros((count, 1)),
            label_pool=None,
            groups=None,
        )

    def edits_in_group(self, edits: Edits, nodes: Array) -> Edits:
        """To go with `by_group`, whose `allowed` stands in for the log."""
        groups: Any = self.groups
        blank = Edits.empty(columns(edits.degree, nodes), 1)
        return blank.replace(count=edits.count // len(groups.nodes))
