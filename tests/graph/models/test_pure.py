"""The interface that all node classifiers share, and a trained one as a value."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxpoison
from jaxpoison import InputError, defences, gcn, models
from jaxpoison.graph.models.train import quick_logits

KEY = jax.random.key(0)
LINEAR = jaxpoison.Classifier(
    init=lambda key, g: 0.01 * jax.random.normal(key, (g.nodes.shape[1], 3)),
    apply=lambda weights, g: g.nodes @ weights,
)
BUILT_IN = [getattr(models, name)() for name in models.__all__]


@pytest.mark.parametrize(
    "model",
    [*BUILT_IN, defences.GNNGuard(), defences.MedianGCN(), LINEAR],
    ids=lambda m: type(m).__name__,
)
def test_every_model_vmaps_over_seeds(model):
    # Dense features compile fastest.
    graph = jaxpoison.datasets.synthetic(0, nodes=300, classes=3, features=32, degree=8, dense=True)
    model = dataclasses.replace(model, epochs=20)
    task, keys = model.task(graph), jax.random.split(KEY, 2)
    first = jax.eval_shape(jax.vmap(model.init, (0, None)), keys, task)
    assert all(len(leaf) == 2 for leaf in jax.tree.leaves(first))
    scores = jax.jit(
        jax.vmap(lambda key, task: model.apply(model.fit(key, task), task), (0, None))
    )(keys, task)
    assert scores.shape == (2, 300, 3) and (scores[0] != scores[1]).any()
    correct = np.asarray(scores).argmax(axis=2) == graph.labels
    # The MLP, which has no edges to go by, only just beats chance on these features.
    assert correct[:, graph.idx_val].mean() > (1 / 3 if isinstance(model, models.MLP) else 0.4)


def test_a_task_of_another_model_works_or_is_refused(graph):
    with pytest.raises(InputError, match=r"GAT needs its own task: model\.task"):
        gcn.fit(KEY, gcn.Task.of(graph), models.GAT())
    assert models.GraphSAGE().checked(models.GCN().task(graph)).shortcuts is None


@pytest.mark.parametrize("rate", [optax.constant_schedule(0.01), optax.adam(0.01)])
def test_an_optax_schedule_or_optimiser_stands_in_for_the_rate(graph, rate):
    task, given = LINEAR.task(graph), dataclasses.replace(LINEAR, learning_rate=rate)
    np.testing.assert_allclose(given.fit(KEY, task), LINEAR.fit(KEY, task), atol=1e-4)
    np.testing.assert_allclose(quick_logits(task, given), quick_logits(task, LINEAR), atol=1e-3)


def test_a_trained_classifier_keeps_its_classes_and_scaling(graph):
    rows = graph.dense_features() * 1000
    own = graph.replace(labels=5 * graph.labels + 2, features=type(graph.features).of(rows))
    trained = jaxpoison.fit(KEY, own)
    assert (trained.predict(own) == own.labels).mean() > 0.8
    # Rescaling by the poisoned graph's own columns would undo what the training graph taught.
    poison = jaxpoison.Injection.create(1000 * jnp.asarray(rows[:2]), [99, 99], [(300, 301)])
    scores = trained.scores(jaxpoison.inject(own, poison))
    np.testing.assert_allclose(scores[:300], trained.scores(own), atol=1e-3)
    with pytest.raises(InputError, match="200 features, not 5"):
        trained.predict(own.replace(features=type(graph.features).of(np.ones((300, 5)))))
