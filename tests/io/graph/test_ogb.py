import jax
import numpy as np
import pandas as pd
import pytest

import jaxpoison
from jaxpoison import InputError, datasets


def write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(values).to_csv(path, header=False, index=False)


def read(path):
    return pd.read_csv(path, header=None).to_numpy()


@pytest.fixture
def folder(graph, tmp_path):
    files = {
        "raw/edge": graph.edges,
        "raw/node-feat": graph.dense_features(),
        "raw/node-label": graph.labels,
        "raw/node_year": 2000 + graph.labels,
        "raw/num-node-list": [graph.num_nodes],
        "raw/num-edge-list": [graph.num_edges],
        "split/time/train": graph.idx_train,
        "split/time/valid": graph.idx_val,
        "split/time/test": graph.idx_test,
    }
    for name, values in files.items():
        write(tmp_path / "in" / f"{name}.csv.gz", values)
    return tmp_path / "in"


def assert_same(first, second):
    assert (first.adjacency() != second.adjacency()).nnz == 0
    first, second = (each.replace(origin=None, edges=None, drawn=()) for each in (first, second))
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_it_comes_back_in_ogbs_layout(folder, graph, cfg, tmp_path):
    assert_same(loaded := datasets.load(folder / "raw"), graph)
    poison = jaxpoison.baselines.random(jax.random.key(0), loaded, cfg).poison
    datasets.save(out := tmp_path / "out", poisoned := jaxpoison.inject(loaded, poison))
    assert_same(datasets.load(out), poisoned)
    assert read(out / "raw/num-node-list.csv.gz") == 309 == len(read(out / "raw/node_year.csv.gz"))
    np.testing.assert_array_equal(read(out / "raw/edge.csv.gz"), poisoned.edges)
    assert read(out / "split/time/train.csv.gz").ravel().tolist() == poisoned.idx_train.tolist()


def test_a_missing_label_keeps_its_place(folder, graph):
    labels = np.where(np.arange(300) % 7 == 5, np.nan, graph.labels)
    write(folder / "raw/node-label.csv.gz", labels)
    np.testing.assert_array_equal(datasets.load(folder).labels, np.nan_to_num(labels, nan=-1))


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("raw/num-node-list", [10**12], "line 1 says 1000000000000 nodes, but there are 300"),
        ("raw/num-node-list", [150, 150], "lists 2 graphs"),
        ("raw/node-label", np.ones((300, 2)), "has 2 columns, not 1"),
        ("raw/node-label", np.ones(200), "has 200 lines, but there are 300 nodes"),
        ("raw/edge", [[0, 1]], "edges, but there are 1"),
        ("split/time/test", [1, 300], "test.csv.gz: line 2 names node 300"),
    ],
)
def test_bad_files(folder, name, values, cause):
    write(folder / f"{name}.csv.gz", values)
    with pytest.raises(InputError, match=cause):
        datasets.load(folder)
