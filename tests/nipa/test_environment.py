import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, nipa
from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.hdqn import Head
from jaxpoison.nipa.environment import RANDOM_START, Environment, Rules
from jaxpoison.nipa.network import Structure2Vec

pytestmark = pytest.mark.exact_products

KEY = jax.random.key(0)


def test_structure2vec_matches_the_dense_formula(graph, context, problem):
    plan, module = draw_plan(context), Structure2Vec(8)
    embedding, variables = module.init_with_output(KEY, problem.task, plan.edges)
    weights, poisoned = variables["params"], jaxpoison.inject(graph, context.poison(plan))
    looped = poisoned.adjacency().toarray() + np.eye(poisoned.num_nodes)
    own = poisoned.features.to_scipy() @ np.asarray(weights["features"]).T
    pooled = looped / looped.sum(axis=1, keepdims=True) @ np.maximum(own, 0)
    expected = np.maximum(own + pooled @ np.asarray(weights["Dense_0"]["kernel"]), 0)
    np.testing.assert_allclose(embedding, expected, atol=1e-5)


def test_a_head_is_an_mlp_on_the_concatenation():
    context, candidates = jnp.arange(3.0), jax.random.normal(KEY, (5, 4))
    values, variables = Head(6).init_with_output(KEY, context, candidates)
    weights = variables["params"]
    joined = np.hstack([np.tile(context, (5, 1)), candidates])
    inner = np.vstack([weights["context"]["kernel"], weights["candidate"]])
    np.testing.assert_allclose(values, np.maximum(joined @ inner, 0) @ weights["output"], atol=1e-5)


@pytest.mark.parametrize("choose_labels", [True, False])
def test_a_step_adds_its_edge_and_pays_the_change(graph, cfg, problem, choose_labels):
    rules = Rules.of(dataclasses.replace(cfg, choose_labels=choose_labels, hints=False))
    env = Environment(problem, rules)
    before = jax.jit(Environment.reset)(env, KEY, RANDOM_START)
    label = (before.labels[2] + 1) % 3
    chosen = (jnp.array(2), jnp.array(17), label)[: env.levels]
    after, reward = jax.jit(Environment.step)(env, KEY, before, chosen)
    assert after.edits.edges[0].tolist() == [graph.num_nodes + 2, 17]
    expected = before.labels.at[2].set(label) if choose_labels else before.labels
    np.testing.assert_array_equal(after.labels, expected)
    assert reward == pytest.approx(float(after.errors - before.errors)) and reward != 0
    banned = np.flatnonzero(~env.options(after, chosen[:1]).legal)
    assert banned.tolist() == [17, graph.num_nodes + 2]


def test_a_user_plays_legal_episodes_under_vmap_and_scan(graph, cfg, assert_within_rules):
    env = nipa.Environment.create(KEY, graph, dataclasses.replace(cfg, hints=False))

    def step(state, key):
        chosen = ()
        for own in jax.random.split(key, env.levels):
            chosen += (jax.random.categorical(own, jnp.log(env.options(state, chosen).legal)),)
        return env.step(key, state, chosen)

    def episode(key):
        first = env.reset(key)
        return first, *jax.lax.scan(step, first, jax.random.split(key, env.horizon))

    first, last, rewards = jax.jit(jax.vmap(episode))(jax.random.split(KEY, 2))
    np.testing.assert_allclose(rewards.sum(axis=1), last.errors - first.errors, atol=1e-3)
    assert_within_rules(graph, env.poison(jax.tree.map(lambda leaf: leaf[1], last)), cfg.ratio)
    with pytest.raises(InputError, match="after exactly"):
        env.poison(jax.tree.map(lambda leaf: leaf[1], first))
