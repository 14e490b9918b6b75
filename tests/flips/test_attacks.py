import dataclasses

import jax
import networkx as nx
import numpy as np
import pytest
from jax.tree_util import Partial
from tqdm import tqdm

import jaxpoison
from jaxpoison import InputError, audit, baselines, edges, labels, nipa
from jaxpoison.defences import Pruning
from jaxpoison.flips import agent, search
from jaxpoison.flips.context import EdgeContext

KEY = jax.random.key(0)
CONFIGS = {edges: edges.Config(flips=30), labels: labels.Config(flips=6)}


def differences(graph, result):
    """The flipped pairs and relabelled nodes, after checking that nothing else changed."""
    poisoned = result.poison.apply(graph)
    before, after = (nx.from_scipy_sparse_array(it.adjacency()) for it in (graph, poisoned))
    assert not nx.number_of_selfloops(after) and set(nx.isolates(after)) <= set(nx.isolates(before))
    assert (poisoned.features.to_scipy() != graph.features.to_scipy()).nnz == 0
    for part in "idx_train", "idx_val", "idx_test":
        np.testing.assert_array_equal(getattr(poisoned, part), getattr(graph, part))
    pairs = np.array(nx.symmetric_difference(before, after).edges, int).reshape(-1, 2)
    return pairs, np.flatnonzero(poisoned.labels != graph.labels)


def lost(graph, result, **options):
    return jaxpoison.evaluate(KEY, graph, result.poison, **options).points_lost


@pytest.fixture(scope="module")
def strongest(graph):
    return {threat: threat.attack(KEY, graph, cfg) for threat, cfg in CONFIGS.items()}


def test_the_attacks_spend_their_budget_and_beat_their_controls(graph, strongest):
    controls = [edges.random(KEY, graph, CONFIGS[edges]), edges.dice(KEY, graph, CONFIGS[edges])]
    for result in strongest[edges], *controls:
        assert [*map(len, differences(graph, result))] == [30, 0]
    assert lost(graph, strongest[edges]) > max(lost(graph, each) for each in controls) + 10
    control = labels.random(KEY, graph, CONFIGS[labels])
    for result in strongest[labels], control:
        pairs, nodes = differences(graph, result)
        assert not len(pairs) and len(nodes) == 6 and set(nodes) <= set(graph.idx_train)
    assert lost(graph, strongest[labels]) > lost(graph, control) + 10


@pytest.mark.parametrize("threat", CONFIGS)
def test_shuffled_test_labels_give_the_same_poison(graph, strongest, threat, assert_repeats):
    shuffled = graph.labels.copy()
    shuffled[graph.idx_test] = np.random.default_rng(0).permutation(shuffled[graph.idx_test])
    again = threat.attack(KEY, graph.replace(labels=shuffled), CONFIGS[threat])
    assert_repeats(again.pairs, strongest[threat].pairs)


@pytest.mark.cpu_only
def test_a_finished_search_is_read_from_its_checkpoint(graph, strongest, tmp_path, monkeypatch):
    labels.attack(KEY, graph, CONFIGS[labels], checkpoint=tmp_path)
    monkeypatch.setattr(search, "_advance", None)
    again = labels.attack(KEY, graph, CONFIGS[labels], checkpoint=tmp_path)
    np.testing.assert_array_equal(again.pairs, strongest[labels].pairs)


def test_the_scan_ranks_flips_above_the_real_data(graph, strongest):
    for of, threat in ("edges", edges), ("labels", labels):
        poisoned = strongest[threat].poison.apply(graph).replace(drawn=())
        pairs, nodes = differences(graph, strongest[threat])
        planted = [*map(set, pairs.tolist()), *({node} for node in nodes)]
        rows = audit.scan(poisoned, of=of)
        found = [
            {int(row["node"]), int(row.get("partner", row["node"]))} in planted for row in rows
        ]
        assert len(rows) == (poisoned.num_edges if of == "edges" else len(graph.idx_train))
        assert np.flatnonzero(found).mean() < 0.25 * len(rows)


def test_the_agents_gain_comes_from_learning(graph):
    cfg = dataclasses.replace(CONFIGS[edges], episodes=40)
    learned, context = edges.train(KEY, graph, cfg), EdgeContext.of(KEY, graph, cfg)
    fresh = agent.Network().init(KEY, len(learned.policy["heads"][0]["params"]["candidate"]))
    untrained = search.search(context, Partial(agent.q_values, fresh), tqdm(disable=True), None)
    assert len(differences(graph, learned)[0]) == 30
    assert lost(graph, learned) > lost(graph, untrained) + 5


@pytest.mark.parametrize("attack", [edges.attack, edges.random, edges.dice])
def test_controls_stealth_and_evasion_limit_the_edges(graph, attack):
    own, defence = np.arange(0, 300, 6), Pruning("jaccard", 0.05)
    cfg = edges.Config(flips=30, controls=own, stealth=True, evade=defence, finalists=1)
    result, rows = attack(KEY, graph, cfg), graph.dense_features()
    pairs, added = differences(graph, result)[0], result.poison.added_edges
    assert len(pairs) == 30 and np.isin(pairs, own).any(axis=1).all()
    degrees = graph.adjacency().sum(axis=1)
    assert (np.bincount(pairs.ravel(), minlength=300) <= np.maximum(degrees // 2, 1)).all()
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    real, new = ((units[it[:, 0]] * units[it[:, 1]]).sum(axis=1) for it in (graph.edges, added))
    assert new.min() >= np.quantile(real, 0.25) - 1e-6
    assert defence(graph.replace(edges=added)).num_edges == len(added) > 0


def test_controls_and_stealth_limit_the_labels(graph):
    cfg = dataclasses.replace(CONFIGS[labels], controls=graph.idx_train[5:], stealth=True)
    for attack in labels.attack, labels.random:
        nodes = differences(graph, attack(KEY, graph, cfg))[1]
        assert len(nodes) == 6 and set(nodes) <= set(graph.idx_train[5:])


def test_each_target_gets_its_own_flips_and_is_turned(graph):
    cfg = edges.Config(targets=(targets := graph.idx_test[:10]), flips=3)
    result = edges.attack(KEY, graph, cfg)
    pairs = differences(graph, result)[0]
    assert len(pairs) == 30 and (np.bincount(pairs.ravel(), minlength=300)[targets] == 3).all()
    rows = jaxpoison.evaluate_targets(KEY, graph, result, cfg)
    assert [row["node"] for row in rows] == targets.tolist()
    assert (
        sum(row["turned"] for row in rows) >= 8 > 3 >= sum(row["clean_margin"] < 0 for row in rows)
    )
    alone = jaxpoison.evaluate_targets(KEY, graph, edges.random(KEY, graph, cfg), cfg, fewest=False)
    clean = ([row["clean_margin"] for row in each] for each in (alone, rows))
    np.testing.assert_allclose(*clean, atol=0.02)
    for count in 0, 1, 3:
        smaller = result.first(graph, count)
        found = jaxpoison.evaluate(KEY, graph, smaller).poisoned_predictions[:, :10]
        wrong = (found != graph.labels[targets][None]).mean(axis=0)
        fewest = np.array([row["fewest_changes"] for row in rows], float)
        assert (wrong[fewest == count] > 0).all() and (fewest[wrong == 1] <= count).all()
    cfg = dataclasses.replace(cfg, target_class=2)
    rows = jaxpoison.evaluate_targets(KEY, graph, edges.attack(KEY, graph, cfg), cfg, fewest=False)
    assert sum(row["prediction"] == 2 for row in rows) >= 8
    assert all(row["turned"] == (row["prediction"] == 2) for row in rows)


def test_a_trained_model_is_attacked_by_its_gradient_or_by_queries(graph):
    trained, seen = jaxpoison.fit(KEY, graph), []

    def predict(graph):
        seen.append(graph.labels[graph.idx_test].max())
        return trained.scores(graph)

    for model in trained, predict:
        cfg = edges.Config(flips=30, stage="test", model=model)
        ours, control = (attack(KEY, graph, cfg) for attack in (edges.attack, edges.random))
        assert len(differences(graph, ours)[0]) == 30 and cfg.threat_model.stage == "test"
        assert lost(graph, ours, victim=cfg.model) > lost(graph, control, victim=cfg.model) + 6
    assert set(seen) == {-1}


def test_injection_keeps_to_its_controls_and_turns_its_targets(graph):
    targets, own = graph.idx_test[:10], graph.idx_test[:60]
    cfg = nipa.Config(ratio=0.03, targets=targets, controls=own, finalists=3)
    turned = []
    for result in nipa.attack(KEY, graph, cfg=cfg), baselines.random(KEY, graph, cfg):
        assert set(result.poison.edges.ravel()) <= {*own, *range(300, 309)}
        rows = jaxpoison.evaluate_targets(KEY, graph, result, cfg, fewest=not turned)
        turned.append(sum(row["turned"] for row in rows))
    assert turned[0] >= turned[1] + 4


def test_injection_at_test_time_beats_random(graph):
    cfg = nipa.Config(ratio=0.03, stage="test", model=jaxpoison.fit(KEY, graph), finalists=3)
    ours, control = nipa.attack(KEY, graph, cfg=cfg), baselines.random(KEY, graph, cfg)
    assert (ours.poison.labels == -1).all()
    assert lost(graph, ours, victim=cfg.model) > lost(graph, control, victim=cfg.model) + 3


@pytest.mark.parametrize(("flips", "share"), [("5%", 0.05), (" 2.5 %", 0.025), (0.1, 0.1)])
def test_a_share_is_rounded_down(graph, flips, share):
    result = edges.random(KEY, graph, edges.Config(flips=flips))
    assert len(result.pairs) == int(share * graph.num_edges + 1e-9)


@pytest.mark.parametrize(
    ("threat", "settings", "cause"),
    [
        *((edges, {"flips": it}, "flips must be") for it in (0, -1, 1.0, "101%", "many", True)),
        (labels, {"flips": "1%"}, "less than one flip"),
        (labels, {"flips": 31}, "cannot be spent: 30 labels"),
        (labels, {"stage": "test"}, "reads no labels"),
        (edges, {"flips": 300, "controls": [0]}, "cannot be spent: 299 edges .* under controls"),
        (edges, {"flips": 900, "evade": Pruning("cosine", 1)}, "cannot be spent"),
        (edges, {"targets": [300]}, "'300', which is no node's id"),
        (edges, {"controls": ["x"]}, "'x', which is no node's id"),
        (edges, {"targets": "12"}, "a list of node ids"),
        (edges, {"targets": []}, "names no node"),
        (edges, {"targets": [1], "flips": "5%"}, "a count for each"),
        (edges, {"targets": [1], "target_class": 3}, "one of 0, 1, 2"),
        (edges, {"target_class": 1}, "needs targets"),
        (edges, {"stage": "test"}, "must be trained already"),
    ],
)
def test_bad_settings_name_their_cause(graph, threat, settings, cause):
    with pytest.raises(InputError, match=cause):
        threat.random(KEY, graph, threat.Config(**settings))


def test_controls_without_a_training_node_are_named_as_the_cause(graph):
    with pytest.raises(InputError, match="no control is a training node"):
        labels.random(KEY, graph, labels.Config(flips=2, controls=graph.idx_test))


def test_a_search_that_runs_out_of_legal_flips_says_so(graph):
    cfg = edges.Config(flips=30, controls=[0], stealth=False, evade=Pruning("cosine", 0.9))
    with pytest.raises(InputError, match="cannot be spent"):
        edges.attack(KEY, graph, cfg)
