import jax
import numpy as np
import pytest
import scipy.sparse as sp

import jaxpoison
from jaxpoison import datasets, gcn, models
from jaxpoison.graph.data import scaling
from jaxpoison.graph.data.graph import SparseRows


@pytest.mark.parametrize("unit", [1, 1000])
def test_long_rows_are_centred_and_shortened(unit):
    words = sp.csr_array(unit * (np.random.default_rng(0).random((200, 600)) < 0.3).astype("f"))
    rows = scaling.standardise(words).toarray()
    np.testing.assert_allclose(rows.mean(axis=0), 0, atol=1e-6)
    assert np.square(rows).sum(axis=1).mean() == pytest.approx(9, rel=1e-4)


def test_wide_embeddings_are_left_alone():
    rows = sp.csr_array(np.random.default_rng(0).normal(size=(2000, 768)))
    assert scaling.standardise(rows) is rows


@pytest.mark.exact_products
def test_a_victim_is_not_told_which_rows_are_poison(graph, trained):
    poisoned = jaxpoison.inject(graph, trained.poison)
    marked = poisoned.replace(features=SparseRows.of(1000 * poisoned.features.to_scipy()))
    unmarked = marked.replace(idx_injected=np.zeros(0, int))
    seen = [jax.numpy.eye(200) @ gcn.Task.of(each).features for each in (marked, unmarked)]
    np.testing.assert_allclose(*seen, rtol=1e-6)


@pytest.mark.parametrize("name", ["cora_ml", "citeseer", "cora"])
def test_the_papers_graphs_are_unchanged(real_data, name):
    rows = datasets.load(name).features.to_scipy()
    assert scaling.standardise(rows) is rows


@pytest.mark.parametrize(("model", "least"), [(models.GCN(), 0.87), (models.MLP(), 0.75)])
def test_every_seed_trains_on_long_rows(real_data, model, least):
    graph = datasets.load(real_data / "amazon_computers.npz")
    scores = jaxpoison.accuracy(jax.random.key(0), graph, victim=model)
    assert scores.min() > max(scores.max() - 0.02, least)
