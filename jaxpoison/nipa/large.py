"""What NIPA needs on a large graph: a miniature to learn on, and its policy as a chooser."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison.graph.arena import Arena, Setup
from jaxpoison.graph.miniature import miniature
from jaxpoison.graph.standing import Standing
from jaxpoison.hdqn.acting import decide
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules, State
from jaxpoison.nipa.network import Network
from jaxpoison.seeding import host_rng

# Enough edges to learn from, and few enough to be quick.
FEWEST_EDGES, MOST_EDGES, FEWEST_NODES = 100, 400, 10


def rehearsal(setup: Setup, arena: Arena, cfg: Config) -> tuple[Setup, Config]:
    """The same attack on a miniature."""
    graph = miniature(host_rng(setup.search_key), setup.graph, np.asarray(arena.goal.beliefs))
    degree = min(setup.budget.edges / setup.budget.nodes, MOST_EDGES / FEWEST_NODES)
    edges = np.clip(cfg.ratio * graph.num_nodes * degree, FEWEST_EDGES, MOST_EDGES)
    ratio = min(max(edges / degree, FEWEST_NODES) / graph.num_nodes, 1.0)
    degree = min(degree, graph.num_nodes / 2)
    small = dataclasses.replace(cfg, ratio=float(ratio), mean_degree=degree, search="exact")
    return Setup.of(setup.search_key, graph, small), small


@dataclasses.dataclass(frozen=True)
class Greedily:
    """A `strides.Chooser` that follows a policy, without exploration."""

    rules: Rules
    network: Network

    def __call__(self, policy: Any, arena: Arena, now: Standing, pace: Array) -> tuple[Array, ...]:
        state = State(now.edits, now.labels, now.fit, now.influence, None, pace, pace)
        env, key = Environment(arena, self.rules), jax.random.key(0)
        node, partner, *label = decide(key, env, self.network, policy, state, jnp.zeros(()), 1)[0]
        return node, partner, label[0] if label else now.labels[node]
