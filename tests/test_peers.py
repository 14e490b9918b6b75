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
    same = jaxpoison.from_triples(train, valid, test)
    assert (same.entities, same.relations) == (kg.entities, kg.relations)
    for part in ("train", "valid", "test"):
        np.testing.assert_array_equal(getattr(same, part), getattr(kg, part))
    apart = (factories.TriplesFactory.from_labeled_triples(f.triples) for f in (train, valid, test))
    again = jaxpoison.from_triples(*apart)
    assert again.facts_digest == kg.facts_digest and len(again.test) == len(kg.test)
    inverse = factories.TriplesFactory.from_labeled_triples(
        train.triples, create_inverse_triples=True
    )
    assert jaxpoison.from_triples(inverse, seed=1).relations == kg.relations


def test_pygs_sparse_edges():
    ends = torch.stack([torch.arange(30), (torch.arange(30) + 1) % 30])
    rest = {"x": torch.rand(30, 2).bfloat16(), "y": torch.arange(30) % 3}
    for layout in (torch.sparse_coo, torch.sparse_csr):
        data = pyg.transforms.ToSparseTensor(layout=layout)(pyg.data.Data(edge_index=ends, **rest))
        assert jaxpoison.from_pyg(data).num_edges == 30
    sparse = pyg.utils.to_torch_coo_tensor(ends)
    assert jaxpoison.from_pyg(pyg.data.Data(edge_index=sparse, **rest)).num_edges == 30
    with pytest.raises(jaxpoison.InputError, match=r"shape \[2, E\], not \[30, 2\]"):
        jaxpoison.from_pyg(pyg.data.Data(edge_index=ends.T, **rest))


def test_pygs_split_under_other_names(graph, caplog):
    data = jaxpoison.to_pyg(graph)
    data.valid_mask, data.test_idx = data.val_mask, torch.tensor(graph.idx_test)
    data.year = torch.zeros(graph.num_nodes)
    del data.val_mask, data.test_mask
    read = jaxpoison.from_pyg(data, seed=5)
    assert not read.drawn and (read.idx_val == graph.idx_val).all()
    assert "1 field not read ('year')" in caplog.text


def test_a_pykeen_dataset_keeps_its_inverse_triples():
    from pykeen.datasets import Nations

    data = Nations(create_inverse_triples=True)
    kg = jaxpoison.from_triples(data)
    assert (len(kg.entities), len(kg.relations), len(kg.test), kg.drawn) == (14, 55, 201, ())
    train, *_ = jaxpoison.to_pykeen(kg.with_facts([[0, 0, 0]]))
    assert train.create_inverse_triples and train.num_relations == data.num_relations == 110


def test_no_export_imports_a_peer():
    code = "import sys; from jaxpoison import *; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "torch_geometric", "pykeen", "networkx"} & set(modules)
