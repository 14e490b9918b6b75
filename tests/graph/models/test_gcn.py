import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

import jaxpoison
from jaxpoison import gcn
from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.graph.models import base

KEY = jax.random.key(0)


@pytest.mark.exact_products
def test_logits_match_jraph(graph):
    task = gcn.Task.of(graph)
    params = gcn.init(KEY, task, 16)._replace(hidden_bias=jnp.linspace(-1, 1, 16))
    graphs = jax.tree.map(jnp.asarray, jaxpoison.to_jraph(graph))

    def layer(values, weights, bias):
        convolve = jraph.GraphConvolution(lambda rows: rows @ weights.T, add_self_edges=True)
        return convolve(graphs._replace(nodes=values)).nodes + bias[None]

    hidden = jax.nn.relu(layer(graphs.nodes["features"], *params[:2]))
    np.testing.assert_allclose(gcn.logits(params, task).T, layer(hidden, *params[2:]), atol=1e-5)


@pytest.mark.exact_products
def test_an_edit_log_acts_as_the_poisoned_graph(graph, context, problem):
    plan = draw_plan(context)
    rebuilt = gcn.Task.of(jaxpoison.inject(graph, context.poison(plan)))
    params = gcn.init(KEY, rebuilt, 16)
    logged = problem.planned(plan)
    np.testing.assert_allclose(gcn.logits(params, logged), gcn.logits(params, rebuilt), atol=1e-5)
    np.testing.assert_array_equal(logged.train_labels, rebuilt.train_labels)


@pytest.mark.exact_products
def test_training_vmaps_over_seeds(graph):
    task, keys, cfg = gcn.Task.of(graph), jax.random.split(KEY, 2), gcn.Config(epochs=10)
    together = gcn.fit_logits(keys, task, cfg)
    alone = gcn.logits(gcn.fit(keys[1], task, cfg), task)
    np.testing.assert_allclose(together[1], alone, atol=1e-3)
    assert np.abs(together[0] - together[1]).max() > 0.1


def test_dropout_keeps_the_mean():
    kept = base.dropout(KEY, jnp.ones((101, 999)), 0.25)
    assert (kept == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.01)


def test_accuracy_does_not_depend_on_class_numbers(graph, assert_repeats):
    scores = jaxpoison.accuracy(KEY, graph)
    assert scores.min() > 0.7
    renamed = graph.replace(labels=10 * graph.labels + 7)
    assert_repeats(jaxpoison.accuracy(KEY, renamed), scores)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("cora_ml", 0.83, 0.88), ("citeseer", 0.7, 0.77)]
)
def test_accuracy_on_real_graphs(real_data, name, low, high):
    assert low < jaxpoison.accuracy(KEY, jaxpoison.datasets.load(name), seeds=2).mean() < high
