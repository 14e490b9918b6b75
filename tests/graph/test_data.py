import jax
import numpy as np
import pytest
import scipy.sparse as sp

import jaxpoison
from jaxpoison import Graph, InputError

RING = np.roll(np.eye(40), 1, axis=1)
LABELS = np.arange(40) % 2


def create(adjacency=RING, features=None, labels=LABELS, **split):
    return Graph.create(adjacency, features, labels, **split)


def assert_same(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_untidy_edges_become_a_simple_graph():
    untidy = 3 * RING - 3 * RING.T + np.eye(40)
    assert_same(create(untidy), create(sp.coo_matrix(RING)))
    assert create(untidy).num_edges == 40


def test_the_split_is_seeded_and_ignores_which_class_is_where():
    graph = create(seed=1)
    assert [len(graph.idx_train), len(graph.idx_val), len(graph.idx_test)] == [4, 4, 32]
    np.testing.assert_array_equal(create(labels=1 - LABELS, seed=1).idx_train, graph.idx_train)
    assert set(create(seed=2).idx_train) != set(graph.idx_train)


def test_given_parts_are_kept_and_unlabelled_nodes_left_out():
    graph = create(labels=np.where(np.arange(40) < 30, LABELS, -1), idx_train=[5, 2])
    assert graph.idx_train.tolist() == [5, 2]
    assert sorted([5, 2, *graph.idx_val, *graph.idx_test]) == list(range(30))


def test_jraph_round_trip(graph):
    assert_same(jaxpoison.from_jraph(jaxpoison.to_jraph(graph), seed=9), graph)


def test_a_graph_on_the_device_is_accepted(graph):
    assert_same(jax.device_put(graph).checked(), graph)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"features": np.where(np.eye(40, 3, -7), np.nan, 1)}, "nan at row 7, column 0"),
        ({"features": np.full((40, 3), np.inf)}, "features holds inf"),
        ({"features": np.zeros((40, 3))}, "all zero"),
        ({"features": np.ones((39, 3))}, "39 rows"),
        ({"adjacency": RING[:, :39]}, "square"),
        ({"labels": LABELS + 0.5}, "whole numbers"),
        ({"labels": np.eye(40)}, "one class number"),
        ({"labels": ["a"] * 40}, "whole numbers"),
        ({"idx_train": []}, "idx_train is empty"),
        ({"idx_val": np.zeros(40, bool)}, "idx_val is empty"),
        ({"idx_test": [40]}, "idx_test holds index 40, out of range"),
        ({"idx_test": [-1]}, "index -1"),
        ({"idx_train": LABELS}, "repeats a node"),
        ({"idx_train": [1, 2], "idx_test": [2]}, "overlap: both hold node 2"),
        ({"idx_train": [0], "labels": LABELS - 1}, "negative"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        create(**arguments)


def test_attacks_check_a_graph_that_was_edited_afterwards(graph):
    features, tuple_form = graph.features, jaxpoison.to_jraph(graph)
    broken = {
        "edges holds index 300": graph.replace(edges=np.array([[0, 300]])),
        "same pair twice": graph.replace(edges=np.array([[0, 1], [1, 0]])),
        "holds nan": graph.replace(features=features.replace(data=features.data * np.nan)),
        "idx_val is empty": graph.replace(idx_val=np.array([], int)),
        "only one class": graph.replace(labels=0 * graph.labels),
        "senders holds index": tuple_form._replace(senders=tuple_form.senders + 1),
        "must be a dict": tuple_form._replace(nodes=tuple_form.nodes["features"]),
        "not str": "cora",
    }
    for cause, bad in broken.items():
        with pytest.raises(InputError, match=cause):
            jaxpoison.nipa.train(jax.random.key(0), bad)
