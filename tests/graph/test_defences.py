import itertools

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.stats
from scipy.spatial import distance

import jaxpoison
from jaxpoison import Graph, audit, defences
from jaxpoison.detection import detection
from jaxpoison.graph import detectors

KEY = jax.random.key(0)


@pytest.mark.parametrize("measure", ["cosine", "jaccard"])
def test_pruning_matches_scipy(graph, measure):
    pruning, rows = defences.Pruning(measure, 0.111), graph.dense_features()
    alike = 1 - distance.cdist(rows, rows, measure) >= 0.111
    np.testing.assert_array_equal(pruning(graph).edges, graph.edges[alike[*graph.edges.T]])
    admitted = pruning.admits(graph.features.to_scipy(), np.arange(9), np.arange(300))
    np.testing.assert_array_equal(admitted, alike[:9])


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
    poisoned = jaxpoison.inject(graph, trained.poison)
    unmarked = poisoned.replace(idx_injected=np.zeros(0, int))
    assert audit.scan(poisoned) == audit.scan(unmarked)
    assert sum(int(row["node"]) >= 300 for row in audit.scan(unmarked, 18)) >= 6
    assert detectors.label_shift(poisoned).distance != detectors.label_shift(graph).distance
    monkeypatch.setattr(detectors, "EXACT_NODES", 0)
    monkeypatch.setattr(detectors, "BLOCK", 32)
    assert detectors.suspicion(poisoned)["near_duplicate"][300:].min() > 0.999
