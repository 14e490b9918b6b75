"""The paper's two baselines that never look at a model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.seeding import host_rng
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.graph.attacks.context import AttackContext, injection_attack
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.attacks.problem import Plan

FIRST_TRIES = 8


def draw_plan(context: AttackContext, by_degree: bool = True) -> Plan:
    """Random labels, and edges from a random injected node to a partner, drawn `by_degree` or not.

    Partners are drawn until one is legal, so an edge's cost does not grow with the graph.
    """
    graph, budget, rng = context.graph, context.budget, host_rng(context.search_key)
    real, injected = np.split(np.arange(budget.real + budget.nodes), [budget.real])
    density = 2 * graph.num_edges / budget.real**2
    inner_edges = rng.binomial(budget.nodes * (budget.nodes - 1) // 2, density)
    edges = np.concatenate([graph.edges, np.zeros((budget.edges, 2), int)])
    room = np.full(budget.real + budget.nodes, np.inf)
    room[injected] = budget.caps
    # An edge between two injected nodes uses room twice, and must leave enough to finish.
    spare = room[injected].sum() - budget.edges
    linked = {node: {node} for node in injected}

    def legal(partners: np.ndarray) -> np.ndarray:
        is_open = (room[partners] > 0) & ((partners < budget.real) | (spare > 0))
        partners = partners[is_open & budget.admits(source, partners)]
        return np.array([node for node in partners if node not in linked[source]])

    for count in range(budget.edges):
        source = draw(rng, injected, lambda nodes: nodes[room[nodes] > 0])
        inner = injected if count < inner_edges else real
        preferred = edges[: graph.num_edges + count].ravel() if by_degree else inner
        if (partner := draw(rng, preferred, legal)) is None:
            partner = draw(rng, real, legal)
        edges[graph.num_edges + count] = source, partner
        room[[source, partner]] -= 1
        linked[source].add(partner)
        if partner >= budget.real:
            linked[partner].add(source)
            spare -= 1
    if budget.label_pool is not None:
        return Plan(edges[graph.num_edges :], rng.permutation(budget.label_pool))
    return Plan(edges[graph.num_edges :], rng.integers(len(graph.classes), size=budget.nodes))


def draw(rng: np.random.Generator, pool: np.ndarray, legal: Callable) -> Any:
    """A uniform draw from the entries of `pool` that `legal` keeps, or None."""
    tries = FIRST_TRIES
    while tries < len(pool):
        if len(found := legal(pool[rng.integers(len(pool), size=tries)])):
            return found[0]
        tries *= FIRST_TRIES
    return rng.choice(found) if len(found := legal(pool)) else None


def _attack(context: AttackContext, by_degree: bool) -> AttackResult:
    with Stopwatch() as watch:
        poison = context.poison(draw_plan(context, by_degree))
    return AttackResult(poison=poison, steps=context.budget.edges, search_seconds=watch.run_seconds)


@injection_attack
def random(context: AttackContext, progress: bool, checkpoint: Folder) -> AttackResult:
    """Inject nodes with random labels and edges: the control for every other attack.

    They link to each other at the graph's density, and otherwise to random real nodes.

    Example:
        >>> cfg = jaxpoison.AttackConfig(ratio=0.03)
        >>> jaxpoison.baselines.random(key, graph, cfg).poison.size()["nodes"]
        9
    """
    return _attack(context, by_degree=False)


@injection_attack
def preferential(context: AttackContext, progress: bool, checkpoint: Folder) -> AttackResult:
    """Inject nodes with random labels, linked to nodes drawn in proportion to their degree."""
    return _attack(context, by_degree=True)
