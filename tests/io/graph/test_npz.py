import chex
import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError
from jaxpoison.io.graph import npz


@pytest.fixture
def path(graph, tmp_path):
    npz.write(graph, (tmp_path / "graph.npz"))
    return tmp_path / "graph.npz"


def rewrite(path, without=(), **changes):
    with np.load(path) as arrays:
        kept = {key: arrays[key] for key in arrays if not key.startswith(without)}
    np.savez(path, **kept | changes)
    return jaxpoison.datasets.load(path)


def test_a_poisoned_graph_round_trips_with_its_split(graph, path):
    poison = jaxpoison.baselines.random(jax.random.key(0), graph).poison
    poisoned = jaxpoison.inject(graph, poison)
    npz.write(poisoned, path)
    loaded = jaxpoison.datasets.load(str(path), seed=5)
    assert (loaded.adjacency() != poisoned.adjacency()).nnz == 0
    chex.assert_trees_all_equal(loaded.replace(edges=None), poisoned.replace(edges=None, drawn=()))


def test_a_file_keeps_nodes_outside_the_largest_component(graph, path):
    adjacency = graph.adjacency()
    data = adjacency.data * (np.arange(adjacency.nnz) < 10)
    assert rewrite(path, adj_data=data).num_nodes == graph.num_nodes


def test_other_ways_to_save_the_same_graph(graph, path):
    mask = np.isin(np.arange(graph.num_nodes), graph.idx_train)
    dense = graph.features.to_scipy().toarray()
    loaded = rewrite(
        path,
        without=("attr_", "format_version", "idx_injected"),
        attr_matrix=dense.astype(np.float16),
        labels=graph.labels[:, None].astype(float),
        idx_train=mask,
    )
    chex.assert_trees_all_equal(loaded, graph.replace(drawn=()))


def test_double_precision_features_are_not_rounded(graph, path):
    precise = graph.features.data.astype(np.float64) / 3
    np.testing.assert_array_equal(rewrite(path, attr_data=precise).features.data, precise)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_nothing_is_unpickled(graph, path):
    assert rewrite(path, class_names=np.array([Trap()])).num_nodes == graph.num_nodes
    with pytest.raises(InputError, match="labels is not a plain array"):
        rewrite(path, without=("class_names",), labels=np.array([Trap()]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"without": ("adj_indptr",)}, "lacks adj_indptr"),
        ({"without": ("labels",)}, "lacks labels"),
        ({"attr_shape": [300, 20]}, r"features \(attr_\*\) holds index .* out of range"),
        ({"attr_shape": [300, 10**12]}, "the limit is"),
        ({"adj_shape": [10**12, 10**12]}, "not a valid CSR"),
        ({"idx_test": [1000]}, "idx_test holds index 1000"),
        ({"format_version": 2}, "format version 2"),
    ],
)
def test_errors_name_the_file_and_the_cause(path, changes, cause):
    with pytest.raises(InputError, match=f"graph.npz: .*{cause}"):
        rewrite(path, **changes)


def test_a_truncated_file(path):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"not a readable \.npz"):
        jaxpoison.datasets.load(path)
