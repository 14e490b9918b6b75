"""The paper's two baselines that never look at a model."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison.graph.arena import Plan, Setup
from jaxpoison.graph.budget import Budget
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.propagation import Edits
from jaxpoison.graph.result import AttackResult
from jaxpoison.precision import single_precision
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Folder
from jaxpoison.timing import Stopwatch

# From the edits so far and the number of edges wanted between injected nodes, each node's weight.
Preference = Callable[[Budget, Edits, Array], Array]


def _uniform(budget: Budget, edits: Edits, inner_edges: Array) -> Array:
    injected = jnp.arange(len(edits.degree)) >= budget.real
    # Real nodes keep a sliver of weight in case no injected node is free.
    return jnp.where(injected, edits.count < inner_edges, 1e-12)


def _by_degree(budget: Budget, edits: Edits, _: Array) -> Array:
    # The sliver lets a graph without edges get its first.
    return edits.degree - 1 + 1e-12


@functools.partial(jax.jit, static_argnames="preference")
def _wire(
    key: Array, degree: Array, inner_edges: Array, budget: Budget, preference: Preference
) -> Array:
    def draw(key: Array, weights: Array) -> Array:
        return jax.random.choice(key, len(weights), p=weights.astype(jnp.float32))

    def step(edits: Edits, keys: Array) -> tuple[Edits, None]:
        source = budget.real + draw(keys[0], budget.room(edits) > 0)
        weights = preference(budget, edits, inner_edges) * budget.partners(edits, source)
        return edits.add(source, draw(keys[1], weights)), None

    keys = jax.random.split(key, (budget.edges, 2))
    return jax.lax.scan(step, Edits.empty(degree, budget.edges), keys)[0].edges


def draw_plan(setup: Setup, preference: Preference = _by_degree) -> Plan:
    """Random labels, and edges from a random injected node to a partner drawn by `preference`."""
    graph, budget, rng = setup.graph, setup.budget, host_rng(setup.search_key)
    density = 2 * graph.num_edges / budget.real**2
    inner_edges = rng.binomial(budget.nodes * (budget.nodes - 1) // 2, density)
    degree = 1 + np.bincount(graph.edges.ravel(), minlength=budget.real + budget.nodes)
    edges = _wire(setup.search_key, degree.astype(np.float32), inner_edges, budget, preference)
    if budget.label_pool is not None:
        return Plan(edges, jnp.asarray(rng.permutation(budget.label_pool)))
    return Plan(edges, jnp.asarray(rng.integers(len(graph.classes), size=budget.nodes)))


def _attack(setup: Setup, preference: Preference) -> AttackResult:
    with Stopwatch() as watch:
        poison = setup.poison(draw_plan(setup, preference))
    return AttackResult(poison=poison, steps=setup.budget.edges, search_seconds=watch.run_seconds)


@single_precision
def random(
    key: Array,
    graph: GraphLike,
    cfg: AttackConfig = AttackConfig(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Random labels; links among injected nodes at the graph's density, the rest to real nodes."""
    return _attack(Setup.of(key, graph, cfg), _uniform)


@single_precision
def preferential(
    key: Array,
    graph: GraphLike,
    cfg: AttackConfig = AttackConfig(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Random labels; each link goes to a node drawn in proportion to its degree."""
    return _attack(Setup.of(key, graph, cfg), _by_degree)
