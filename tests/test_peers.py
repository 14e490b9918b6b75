"""PyG's and PyKEEN's objects, in and out. These run where the `peers` extra is installed."""

import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxpoison

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")
factories = pytest.importorskip("pykeen.triples")


@pytest.mark.parametrize("seed", range(3))
def test_pyg_round_trip(cfg, seed):
    graph = jaxpoison.datasets.synthetic(seed, nodes=100)
    poison = jaxpoison.baselines.random(jax.random.key(0), jaxpoison.to_pyg(graph), cfg).poison
    data = jaxpoison.to_pyg(poisoned := jaxpoison.inject(graph, poison))
    assert data.validate() and data.is_undirected() and data.injected_mask.sum() == 3
    dense = pyg.utils.to_dense_adj(data.edge_index, max_num_nodes=103)[0]
    np.testing.assert_array_equal(dense, poisoned.adjacency().toarray())
    data.x, data.y = data.x.to_sparse(), data.y[:, None]
    data.val_mask = torch.stack([data.val_mask] * 2, dim=1)
    again = jaxpoison.from_pyg(data, seed + 1)
    assert (again.adjacency() != poisoned.adjacency()).nnz == 0
    both = (each.replace(origin=None, edges=None, drawn=()) for each in (again, poisoned))
    jax.tree.map(np.testing.assert_array_equal, *both)


def test_pygs_own_data():
    data = pyg.datasets.KarateClub()[0]
    graph = jaxpoison.from_pyg(data)
    assert graph.num_edges == 78 and (graph.mask("idx_train") == data.train_mask.numpy()).all()
    with pytest.raises(jaxpoison.InputError, match="homogeneous"):
        jaxpoison.from_pyg(data.to_heterogeneous())


def test_pykeen_round_trip(kg):
    train, valid, test = jaxpoison.to_pykeen(kg)
    assert set(map(tuple, train.triples.tolist())) == set(kg.names(kg.train))
    assert jaxpoison.from_triples(train, valid, test).extends(kg)
    apart = (factories.TriplesFactory.from_labeled_triples(f.triples) for f in (train, valid, test))
    again = jaxpoison.from_triples(*apart)
    assert again.facts_digest == kg.facts_digest and len(again.test) == len(kg.test)
    inverse = factories.TriplesFactory.from_labeled_triples(
        train.triples, create_inverse_triples=True
    )
    assert jaxpoison.from_triples(inverse, seed=1).relations == kg.relations


def test_no_export_imports_a_peer():
    code = "import sys; from jaxpoison import *; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "torch_geometric", "pykeen", "networkx"} & set(modules)
