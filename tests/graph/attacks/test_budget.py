import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest

from jaxpoison import AttackConfig, Graph, InputError
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.ops.propagation import Edits


def ring(size):
    return Graph.create(np.roll(np.eye(size), 1, axis=1), None, np.arange(size) % 2)


def test_budgets_are_rounded_in_exact_arithmetic():
    assert Budget.of(ring(100), AttackConfig(ratio=0.29)) == Budget(100, 29, 58, 4)
    assert Budget.of(ring(100), AttackConfig(ratio=0.025, mean_degree=5)) == Budget(100, 2, 12, 12)


def test_a_ratio_too_small_names_one_that_works():
    with pytest.raises(InputError, match=r"too small to inject one node.*at least 0\.033334"):
        Budget.of(ring(30), AttackConfig(ratio=0.03))
    assert Budget.of(ring(30), AttackConfig(ratio=0.033334)).nodes == 1


@pytest.mark.parametrize("ratio", [0, -0.1, 5, float("nan")])
def test_a_senseless_ratio(ratio):
    with pytest.raises(InputError, match="ratio must be"):
        AttackConfig(ratio=ratio)


@pytest.mark.parametrize("max_degree", [3, 4, 6])
def test_no_sequence_of_legal_edges_runs_into_a_dead_end(max_degree):
    budget, rng = Budget(real=8, nodes=5, edges=14, max_degree=max_degree), np.random.default_rng(0)
    edits = Edits.empty(jnp.ones(13), budget.edges)
    for _ in range(budget.edges):
        # Edges between injected nodes use up room fastest, so take them whenever they are legal.
        gains = rng.random((5, 13)) + (np.arange(13) >= 8)
        source, partner = budget.best_edge(edits, gains)
        assert budget.partners(edits, source)[partner] and budget.room(edits)[source - 8] > 0
        edits = edits.add(source, partner)
    added = nx.Graph(edits.edges.tolist())
    assert added.number_of_edges() == 14 and nx.number_of_selfloops(added) == 0
    assert max(degree for node, degree in added.degree if node >= 8) <= max_degree
