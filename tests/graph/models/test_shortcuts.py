import chex
import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import models
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.models.base import Model

pytestmark = pytest.mark.exact_products

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def dense():
    """More classes than hidden units, so that the output layer propagates first."""
    return jaxpoison.datasets.synthetic(0, nodes=400, classes=20, features=12, dense=True)


@pytest.mark.parametrize("kind", ["graph", "dense"])
@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "MLP", "SGC"])
def test_they_change_no_score_and_no_gradient(name, kind, request):
    model = getattr(models, name)(**({} if name == "SGC" else {"dropout": 0.0}))
    task = model.task(request.getfixturevalue(kind))

    @jax.jit
    def both(task):
        def read(passes, task):
            scores, back = jax.vjp(lambda p: passes(model, p, task, KEY)[:2], params)
            return scores, back(scores)

        params, plain = model.init(KEY, task), task.replace(shortcuts=None)
        return read(type(model).labelled_passes, task), read(Model.labelled_passes, plain)

    chex.assert_trees_all_close(*both(task), atol=1e-4, rtol=1e-4)


def test_likeness_of_dense_rows_matches_the_formulas(dense):
    rows = dense.features.to_scipy().maximum(0)
    first, second = rows.toarray()[dense.edges.T]
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    cosines = (first * second).sum(axis=1) / norms.clip(1e-9)
    overlaps = (first * second > 0).sum(axis=1) / (first + second > 0).sum(axis=1)
    for measure, expected in (("cosine", cosines), ("jaccard", overlaps)):
        np.testing.assert_allclose(
            Similarity.of(rows, measure).along(dense.edges), expected, atol=1e-5
        )
