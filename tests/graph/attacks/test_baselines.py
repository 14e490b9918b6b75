import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpoison
from jaxpoison import AttackConfig, baselines, gcn
from jaxpoison.graph.attacks.fga import loss_and_gradient
from jaxpoison.graph.attacks.random import draw_plan

KEY = jax.random.key(0)
NAMES = ("fga", "greedy", "preferential", "random")


@pytest.mark.parametrize("name", NAMES)
def test_rules_features_and_test_labels(
    name, graph, cfg, trained, assert_within_rules, assert_repeats
):
    attack = getattr(baselines, name)
    poison = attack(KEY, graph, cfg).poison
    assert_within_rules(graph, poison, cfg.ratio)
    chex.assert_trees_all_equal(poison.features, trained.poison.features)
    labels = graph.labels.copy()
    labels[graph.idx_test] = np.roll(labels[graph.idx_test], 1)
    assert_repeats(attack(KEY, graph.replace(labels=labels), cfg).poison, poison)


def test_gradient_attacks_beat_their_blind_counterparts(graph, cfg):
    lost = {
        name: jaxpoison.evaluate(
            KEY, graph, getattr(baselines, name)(KEY, graph, cfg).poison
        ).points_lost
        for name in NAMES
    }
    assert lost["greedy"] > lost["random"] + 5
    assert lost["fga"] > lost["preferential"]


def test_preferential_draws_in_proportion_to_degree(graph):
    degree, cfg = graph.adjacency().sum(axis=1), AttackConfig(ratio=0.03)

    def mean_partner_degree(attack):
        ends = np.concatenate(
            [attack(key, graph, cfg).poison.edges[:, 1] for key in jax.random.split(KEY, 40)]
        )
        return degree[ends[ends < graph.num_nodes]].mean()

    assert mean_partner_degree(baselines.random) == pytest.approx(degree.mean(), rel=0.1)
    biased = degree @ degree / degree.sum()
    assert mean_partner_degree(baselines.preferential) == pytest.approx(biased, rel=0.15)


@pytest.mark.exact_products
def test_fga_gradient_matches_autodiff_through_a_dense_adjacency(graph, context, problem):
    plan, params = draw_plan(context), gcn.init(KEY, problem.task, 16)
    poisoned = jaxpoison.inject(graph, context.poison(plan))
    features = poisoned.features.to_scipy().toarray()

    def loss(adjacency):
        looped = adjacency + jnp.eye(len(adjacency))
        normalised = looped / jnp.sqrt(jnp.outer(looped.sum(1), looped.sum(1)))
        hidden = jax.nn.relu(normalised @ features @ params.hidden_weights.T)
        logits = normalised @ hidden @ params.output_weights.T
        return -(problem.objective.beliefs.T * jax.nn.log_softmax(logits)).sum()

    expected = jax.grad(loss)(poisoned.adjacency().toarray())
    both, size = expected + expected.T, graph.num_nodes
    _, gradient = jax.jit(loss_and_gradient)(problem, params, plan.edges)
    np.testing.assert_allclose(gradient.from_injected(size), both[size:], atol=1e-3)
    np.testing.assert_allclose(gradient.along(plan.edges), both[*plan.edges.T], atol=1e-3)
