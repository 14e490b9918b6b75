import jax
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import jaxpoison
from jaxpoison import Graph, InputError
from jaxpoison.graph.data import scaling

RING = np.roll(np.eye(40), 1, axis=1)
LABELS = np.arange(40) % 2


def create(adjacency=RING, features=None, labels=LABELS, **split):
    return Graph.create(adjacency, features, labels, **split)


def assert_same(first, second):
    both = (each.replace(origin=None, drawn=()) for each in (first, second))
    jax.tree.map(np.testing.assert_array_equal, *both)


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


@pytest.mark.parametrize("labels", [LABELS, ["a", "b"] * 20])
def test_a_graph_without_features_stays_so_in_every_form(labels, tmp_path):
    graph, poison = create(labels=labels), jaxpoison.Injection.create(RING[:1], [0], [(40, 3)])
    jaxpoison.datasets.save(tmp_path / "graph.npz", graph)
    for each in (
        graph,
        Graph.create(**jaxpoison.to_arrays(graph)),
        jaxpoison.from_jraph(jaxpoison.to_jraph(graph)),
        jaxpoison.datasets.load(tmp_path / "graph.npz"),
    ):
        assert each.featureless
        np.testing.assert_array_equal(jaxpoison.inject(each, poison).dense_features(), np.eye(41))
    assert not create(features=RING).featureless


def test_the_parts_that_were_drawn_are_remembered():
    assert create().drawn == ("idx_train", "idx_val", "idx_test")
    graph = create(idx_train=range(20), idx_test=range(20, 40))
    poison = jaxpoison.Injection.create(RING[:1], [0], [(40, 3)])
    assert jaxpoison.inject(graph, poison).drawn == ("idx_val",)
    facts = [(f"e{i % 7}", "r", f"e{i % 11}") for i in range(70)]
    assert jaxpoison.from_triples(facts).with_facts(facts[:1]).drawn == ("valid", "test")
    assert jaxpoison.from_triples(facts[5:], test=facts[:5]).drawn == ("valid",)


def test_jraph_round_trip(graph):
    assert_same(jaxpoison.from_jraph(jaxpoison.to_jraph(graph), seed=9), graph)


def test_arrays_round_trip_with_text_labels():
    labels = ["cat", "dog", None, float("nan")] * 10
    graph = create(labels=labels)
    assert graph.label_names == ["cat", "dog", None, None] * 10
    again = Graph.create(**jaxpoison.to_arrays(graph), seed=5)
    assert again.label_names == graph.label_names
    assert_same(again.replace(origin=None), graph.replace(origin=None))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("seed", range(3))
def test_networkx_round_trip(kind, seed):
    rng, network = np.random.default_rng(seed), kind(name="mine")
    ids = [7, "7", "007", (1, 2), "injected_0", *range(10, 40)]
    for node in ids:
        network.add_node(node, club=rng.choice(["a", "b"]), age=rng.random(), words=rng.random(3))
    network.add_weighted_edges_from((ids[a], ids[b], 2) for a, b in rng.integers(35, size=(60, 2)))
    graph = jaxpoison.from_networkx(network, "club", ["age", "words"], seed)
    expected = nx.to_numpy_array(nx.Graph(network)) * (1 - np.eye(35)) > 0
    np.testing.assert_array_equal(graph.adjacency().toarray(), expected)

    poison = jaxpoison.Injection.create([[1, 2, 3, 4]], [1], [(3, 35)])
    back = jaxpoison.to_networkx(poisoned := jaxpoison.inject(graph, poison))
    assert type(back) is kind and list(back) == [*ids, "injected_1"] and len(network) == 35
    assert list(back.subgraph(ids).edges(data=True)) == list(network.subgraph(ids).edges(data=True))
    assert back.nodes["injected_1"]["club"] == "b" and back.has_edge((1, 2), "injected_1")
    again = jaxpoison.from_networkx(back, "club", ["age", "words"], seed + 1)
    assert (again.adjacency() != poisoned.adjacency()).nnz == 0
    assert_same(*(each.replace(origin=None, edges=None) for each in (again, poisoned)))


def test_any_graph_goes_to_networkx_and_attacks_take_one(graph, cfg):
    network = jaxpoison.to_networkx(graph)
    assert_same(jaxpoison.from_networkx(network).replace(origin=None), graph)
    poisons = (
        jaxpoison.baselines.random(jax.random.key(0), g, cfg).poison for g in (network, graph)
    )
    jax.tree.map(np.testing.assert_array_equal, *poisons)
    with pytest.raises(InputError, match=r"no node has the attribute 'label'.*'club'"):
        jaxpoison.from_networkx(nx.karate_club_graph())


def test_features_on_very_different_scales_cost_no_accuracy(graph):
    scales = 10.0 ** np.random.default_rng(0).integers(-6, 7, graph.features.shape[1])
    skewed = Graph.create(
        **jaxpoison.to_arrays(graph) | {"features": graph.dense_features() * scales}
    )
    plain, standardise = (jaxpoison.accuracy(jax.random.key(0), each) for each in (graph, skewed))
    assert standardise.mean() > plain.mean() - 0.02
    years = np.c_[2000 + LABELS, np.full(40, 1e9), 1e-3 * np.arange(40)]
    np.testing.assert_allclose(
        scaling.standardise(sp.csr_array(years)).toarray(),
        (years - years.mean(axis=0)) / np.maximum(years.std(axis=0), 1e-9),
    )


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
        ({"labels": [""] * 40}, "no node has a label"),
        ({"idx_train": []}, "idx_train is empty"),
        ({"idx_val": np.zeros(40, bool)}, "idx_val is empty"),
        ({"idx_test": [40]}, "idx_test holds index 40, out of range"),
        ({"idx_test": [-1]}, "index -1"),
        ({"idx_train": LABELS}, "repeats a node"),
        ({"idx_train": [1, 2], "idx_test": [2]}, "overlap: both hold node 2"),
        ({"idx_train": [0], "labels": np.arange(40) % 4 - 1}, "idx_train is empty"),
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


def test_a_networkx_attribute_named_injected_is_not_written_over():
    network = nx.karate_club_graph()
    nx.set_node_attributes(network, "twice", "injected")
    graph = jaxpoison.from_networkx(network, label="club")
    poison = jaxpoison.baselines.random(jax.random.key(0), graph, jaxpoison.AttackConfig(ratio=0.1))
    written = jaxpoison.to_networkx(poison.poison.apply(graph))
    assert [written.nodes[node]["injected"] for node in network] == ["twice"] * 34
    again = jaxpoison.from_networkx(written, label="club")
    assert again.idx_injected.tolist() == [34, 35, 36] and "37 nodes" in repr(again)
