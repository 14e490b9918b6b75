"""What NIPA needs on a large graph: a coarsened graph to learn on, and a way to play the policy."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.seeding import host_rng
from jaxpoison.graph.attacks.coarsening import coarsen
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem, SearchState
from jaxpoison.hdqn import QNetwork
from jaxpoison.hdqn.acting import decide
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules, State

# Set by hand: enough edges to learn from, and few enough to be quick.
FEWEST_EDGES, MOST_EDGES, FEWEST_NODES = 100, 400, 10


def coarsened_attack(
    context: AttackContext, problem: InjectionProblem, cfg: Config
) -> tuple[AttackContext, Config]:
    """The same attack on a coarsened graph."""
    graph = coarsen(
        host_rng(context.search_key), context.graph, np.asarray(problem.objective.beliefs)
    )
    degree = min(context.budget.edges / context.budget.nodes, MOST_EDGES / FEWEST_NODES)
    edges = np.clip(cfg.ratio * graph.num_nodes * degree, FEWEST_EDGES, MOST_EDGES)
    ratio = min(max(edges / degree, FEWEST_NODES) / graph.num_nodes, 1.0)
    degree = min(degree, graph.num_nodes / 2)
    small = dataclasses.replace(cfg, ratio=float(ratio), mean_degree=degree, search="exact")
    return AttackContext.of(context.search_key, graph, small), small


@dataclasses.dataclass(frozen=True)
class PolicyChooser:
    """A `grouped_search.Chooser` that follows a policy, without exploration."""

    rules: Rules
    network: QNetwork

    def __call__(
        self, policy: Any, problem: InjectionProblem, now: SearchState, recent_reward: Array
    ) -> tuple[Array, ...]:
        state = State(
            now.edits, now.labels, now.fit, now.influence, None, recent_reward, recent_reward
        )
        env, key = Environment(problem, self.rules), jax.random.key(0)
        node, partner, *label = decide(key, env, self.network, policy, state, jnp.zeros(()), 1)[0]
        return node, partner, label[0] if label else now.labels[node]
