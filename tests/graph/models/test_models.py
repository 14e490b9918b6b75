"""Each further victim against a dense formula."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxpoison
from jaxpoison import defences, models
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import trained_scores

pytestmark = pytest.mark.exact_products

KEY = jax.random.key(0)


def relu(values):
    return np.maximum(values, 0)


def normalised(a):
    scale = (a.sum(axis=1) + 1) ** -0.5
    return scale[:, None] * (a + np.eye(len(a))) * scale


def mlp(p, x, a):
    return relu(x @ p.hidden_weights.T + p.hidden_bias) @ p.output_weights.T + p.output_bias


def appnp(p, x, a):
    scores = first = mlp(p, x, a)
    for _ in range(10):
        scores = 0.9 * normalised(a) @ scores + 0.1 * first
    return scores


def sgc(p, x, a):
    return normalised(a) @ normalised(a) @ x @ p[0].T + p[1].T


def sage(p, x, a):
    def layer(weights, bias, rows):
        own, others = np.split(weights, 2)
        return rows @ own.T + (a / a.sum(axis=1, keepdims=True).clip(1)) @ rows @ others.T + bias.T

    return layer(*p[1], relu(layer(*p[0], x)))


def gat(p, x, a):
    def layer(vectors, rows):
        heads = []
        for part, send, receive in zip(np.split(rows, vectors.shape[1], 1), *vectors, strict=True):
            logits = (part @ receive)[:, None] + part @ send
            logits = np.where(a + np.eye(len(a)), np.maximum(logits, 0.2 * logits), -np.inf)
            heads.append(softmax(logits, axis=1) @ part)
        return np.hstack(heads)

    weights, (first, second) = p
    hidden = layer(first, x @ weights.hidden_weights.T)
    return layer(second, np.where(hidden > 0, hidden, np.expm1(hidden)) @ weights.output_weights.T)


def guard(p, x, a):
    def weights(rows):
        units = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
        kept = a * (units @ units.T) * (units @ units.T >= 0.111)
        count = (kept > 0).sum(axis=1, keepdims=True)
        return (count * kept / kept.sum(axis=1, keepdims=True).clip(1e-9) + np.eye(len(a))) / (
            count + 1
        )

    hidden = relu(weights(x) @ x @ p.hidden_weights.T)
    return (weights(x) + weights(hidden)) / 2 @ hidden @ p.output_weights.T


def median(p, x, a):
    def layer(rows):
        return np.array([np.median(rows[near > 0], axis=0) for near in a + np.eye(len(a))])

    return layer(relu(layer(x @ p.hidden_weights.T)) @ p.output_weights.T)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (models.MLP(), mlp),
        (models.APPNP(), appnp),
        (models.SGC(), sgc),
        (models.GraphSAGE(), sage),
        (models.GAT(), gat),
        (defences.GNNGuard(threshold=0.111), guard),
        (defences.MedianGCN(), median),
    ],
)
def test_scores_match_the_formula_even_when_padded(graph, model, formula):
    degrees, shapes = np.diff(graph.adjacency().indptr), Shapes()
    # The median of a hub is of a sample.
    smaller = graph.replace(edges=graph.edges[degrees[graph.edges].max(axis=1) < 16])
    shapes.fit(model, model.task(graph))
    task = shapes.fit(model, model.task(smaller))

    @jax.jit
    def untrained(task):
        params = model.init(KEY, task)
        return params, model.logits(params, task)

    params, logits = jax.device_get(untrained(task))
    expected = formula(params, smaller.dense_features(), smaller.adjacency().toarray())
    np.testing.assert_allclose(logits.T, expected, atol=1e-4)


def test_padding_changes_no_training(graph, trained):
    model, shapes = models.SGC(), Shapes()
    shapes.fit(model, model.task(jaxpoison.inject(graph, trained.poison)))
    padded, plain = (trained_scores(KEY[None], graph, model, each) for each in (shapes, None))
    np.testing.assert_allclose(padded, plain, atol=1e-2)
    assert (plain[0].argmax(axis=0) == graph.labels).mean() > 0.8
