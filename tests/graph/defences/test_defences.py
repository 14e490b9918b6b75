import itertools

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.stats
from scipy.spatial import distance

import jaxpoison
from jaxpoison import Graph, audit, defences
from jaxpoison.audit.scanning import detection
from jaxpoison.graph.data.graph import SparseRows
from jaxpoison.graph.defences import detectors

KEY = jax.random.key(0)


@pytest.mark.parametrize("measure", ["cosine", "jaccard"])
def test_pruning_matches_scipy(graph, measure):
    pruning, rows = defences.Pruning(measure, 0.111), graph.dense_features()
    alike = 1 - distance.cdist(rows, rows, measure) >= 0.111
    np.testing.assert_array_equal(pruning(graph).edges, graph.edges[alike[*graph.edges.T]])


@pytest.mark.parametrize("unit", [1e-5, 100])
@pytest.mark.parametrize(
    "defence", [defences.Pruning("cosine", 0.111), defences.Pruning(), defences.SuspectLabels(0.9)]
)
def test_the_features_unit_changes_no_defence(graph, defence, unit):
    rows = graph.dense_features()
    rows[::3, 0] = rows[1::3, 0] = 1
    usual, scaled = (defence(graph.replace(features=SparseRows.of(rows * k))) for k in (1, unit))
    np.testing.assert_array_equal(usual.edges, scaled.edges)
    np.testing.assert_array_equal(usual.idx_train, scaled.idx_train)


def test_low_rank_cuts_the_bridges_between_cliques():
    cliques = nx.to_numpy_array(nx.ring_of_cliques(4, 20))
    graph = Graph.create(cliques, None, np.arange(80) // 20)
    kept = defences.LowRank(4, 0.5)(graph).edges
    assert len(kept) == graph.num_edges - 4 and (np.diff(kept // 20) == 0).all()


def test_dropping_suspect_labels_wins_back_half(graph, trained):
    poisoned, defence = jaxpoison.inject(graph, trained.poison), defences.SuspectLabels(0.8)
    kept = defence(poisoned).idx_train
    assert (kept >= 300).sum() / 9 < 0.5 < (kept < 300).sum() / 30
    bare, defended = (
        jaxpoison.evaluate(KEY, graph, trained.poison, defence=d) for d in (None, defence)
    )
    assert defended.poisoned.mean() - bare.poisoned.mean() > bare.points_lost / 200


@pytest.mark.parametrize("seed", range(5))
def test_detection_matches_counting_pairs(seed):
    rng = np.random.default_rng(seed)
    scores, is_poison = rng.integers(4, size=7).astype(float), np.arange(7) < 3
    found = detection(np.append(scores, np.nan), np.append(is_poison, True))
    assert found.auc == pytest.approx(scipy.stats.mannwhitneyu(scores[:3], scores[3:])[0] / 12)
    orders = (sorted(order, key=lambda i: -scores[i]) for order in itertools.permutations(range(7)))
    assert found.precision == pytest.approx(np.mean([is_poison[order[:3]] for order in orders]))


def test_detectors_match_dense_formulas(graph):
    scores, rows, adjacency = detectors.suspicion(graph), graph.dense_features(), graph.adjacency()
    cosines = 1 - distance.cdist(rows, rows, "cosine") - np.eye(300)
    np.testing.assert_allclose(scores["near_duplicate"], cosines.max(axis=1), atol=1e-3)
    linked = adjacency.sum(axis=1) > 0
    fits = (adjacency * cosines).sum(axis=1)[linked] / scores["degree"][linked]
    np.testing.assert_allclose(-scores["unlike_neighbours"][linked], fits, atol=1e-5)


def test_a_scan_ranks_the_poison_first_without_being_told(graph, trained, monkeypatch):
    poisoned = jaxpoison.inject(graph, trained.poison).replace(drawn=())
    unmarked = poisoned.replace(idx_injected=np.zeros(0, int))
    assert audit.scan(poisoned) == audit.scan(unmarked)
    assert sum(int(row["node"]) >= 300 for row in audit.scan(unmarked, 18)) >= 6
    assert detectors.label_shift(poisoned).distance != detectors.label_shift(graph).distance
    monkeypatch.setattr(detectors, "EXACT_NODES", 0)
    monkeypatch.setattr(detectors, "BLOCK", 32)
    assert detectors.suspicion(poisoned)["near_duplicate"][300:].min() > 0.999


def test_without_a_split_a_scan_checks_every_label(graph):
    labels, wrong = graph.labels.copy(), np.argsort(-graph.adjacency().sum(axis=1))[10:16]
    labels[wrong] = (labels[wrong] + 1) % 3
    rows = audit.scan(Graph.create(graph.adjacency(), graph.features.to_scipy(), labels))
    assert all(row["label_disagreement"] is not None for row in rows)
    assert len({int(row["node"]) for row in rows[:20]} & set(wrong)) >= 5


def test_being_a_training_node_is_not_suspect():
    given = Graph.create(**jaxpoison.to_arrays(jaxpoison.datasets.synthetic(0)))
    rows = sorted(audit.scan(given), key=lambda row: int(row["node"]))
    scores, trains = np.array([row["score"] for row in rows]), given.mask("idx_train")
    assert sum(row["label_disagreement"] is not None for row in rows) == trains.sum()
    assert detection(scores, trains).auc == pytest.approx(0.5, abs=0.1)
    assert all(row[row["reason"]] is not None for row in rows)
    some = trains & (np.arange(1000) % 2 == 0)
    assert detection(trains * 1.0, some, in_role=trains).auc == 0.5
