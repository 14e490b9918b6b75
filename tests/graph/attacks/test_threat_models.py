"""Stealth, evasion, optimised features, and the attacker that cannot set labels."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, baselines, datasets, defences, nipa
from jaxpoison.audit.scanning import detection
from jaxpoison.graph.attacks import feature_search
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import Plan
from jaxpoison.graph.defences import detectors
from jaxpoison.graph.surrogate.influence import Influence

KEY = jax.random.key(0)


@pytest.mark.parametrize("seed", range(3))
def test_any_stealthy_poison_blends_in(seed, assert_within_rules):
    graph = datasets.synthetic(seed)
    poison = baselines.random(
        jax.random.key(seed), graph, nipa.Config(ratio=0.1, stealth=True)
    ).poison
    assert_within_rules(graph, poison, 0.1, cap=None)
    poisoned = jaxpoison.inject(graph, poison)
    scores = detectors.suspicion(poisoned)
    for name in ("degree", "feature_length", "feature_count", "unlike_neighbours"):
        assert 0.35 < detection(scores[name], poisoned.mask("idx_injected")).auc < 0.65, name
    assert np.median(scores["near_duplicate"][1000:]) < 0.7
    assert np.abs(np.bincount(poison.labels) - 20).max() < 10


@pytest.mark.parametrize("attack", [nipa.train, baselines.greedy])
def test_a_stealthy_search_keeps_its_limits_and_does_harm(graph, cfg, assert_within_rules, attack):
    cfg = dataclasses.replace(cfg, stealth=True, evade=(pruning := defences.Pruning("cosine", 0.1)))
    poison, control = (each(KEY, graph, cfg).poison for each in (attack, baselines.random))
    assert_within_rules(graph, poison, 0.03, cap=None)
    np.testing.assert_array_equal(*(np.sort(each.edges[:, 0]) for each in (poison, control)))
    assert np.bincount(poison.labels).max() <= 5
    assert len(pruning(jaxpoison.inject(graph, poison)).edges_from(300)) == len(poison.edges)
    ours, random = (jaxpoison.evaluate(KEY, graph, each).points_lost for each in (poison, control))
    assert ours > random + 3


@pytest.mark.parametrize("cap", [None, 2.0])
@pytest.mark.parametrize("search", ["exact", "grouped"])
def test_evasion_places_only_edges_that_are_kept(graph, cap, search, assert_within_rules):
    pruning = defences.Pruning("jaccard", 0.2)
    cfg = nipa.Config(ratio=0.03, evade=pruning, degree_cap=cap, search=search)
    poison = baselines.random(KEY, graph, cfg).poison
    assert_within_rules(graph, poison, 0.03, cap)
    assert len(pruning(jaxpoison.inject(graph, poison)).edges_from(300)) == len(poison.edges)


def test_the_defence_in_the_loop_sees_no_test_label(graph):
    seen = []

    class Watching(defences.Pruning):
        def __call__(self, graph):
            seen.append(graph)
            return super().__call__(graph)

    AttackContext.of(KEY, graph, nipa.Config(ratio=0.03, evade=Watching())).problem()
    assert seen and all((g.labels[g.idx_test] < 0).all() and not len(g.idx_injected) for g in seen)


@pytest.mark.exact_products
def test_the_feature_gradient_matches_a_finite_difference(graph, problem, trained):
    plan = Plan(trained.poison.edges.astype("i"), trained.poison.labels.astype("i"))
    grad = np.asarray(feature_search._gradient(problem, plan, np.zeros((9, 200), "f")))

    @jax.jit
    def objective(change):
        surrogate = problem.surrogate.replace(
            features=feature_search._Patched(problem.surrogate.features, change)
        )
        fit = surrogate.fit(task := problem.planned(plan))
        shortfall = Influence.of(surrogate, task, fit, problem.objective).shortfall
        return problem.objective.soft_errors(surrogate.logits(fit)) + shortfall

    step = 0.05 * grad / np.linalg.norm(grad)
    assert (objective(step) - objective(-step)) / 2 == pytest.approx((grad * step).sum(), rel=0.1)


def test_optimised_features_stay_sparse_and_in_range_and_do_more(graph, cfg, assert_within_rules):
    # At the usual ratio, copies already leave this graph's victim near guessing.
    cfg = dataclasses.replace(cfg, ratio=0.01)
    trained = nipa.train(KEY, graph, cfg)
    result = nipa.train(KEY, graph, dataclasses.replace(cfg, features="optimised"))
    rows, copies = (each.poison.features.to_scipy() for each in (result, trained))
    assert_within_rules(graph, result.poison, cfg.ratio)
    assert result.steps > trained.steps  # the edges were refined for the new features
    assert set(rows.data) == {1} and (np.diff(rows.indptr) <= np.diff(copies.indptr)).all()
    losses = [jaxpoison.evaluate(KEY, graph, each.poison).points_lost for each in (result, trained)]
    assert result.objective > trained.objective and losses[0] > losses[1]


def test_an_attacker_without_labels_leaves_the_training_set_alone(graph, cfg, tmp_path):
    poison = baselines.random(KEY, graph, dataclasses.replace(cfg, labelled=False)).poison
    datasets.save(tmp_path, jaxpoison.inject(graph, poison))
    again = datasets.load(tmp_path)
    np.testing.assert_array_equal(again.idx_train, graph.idx_train)
    assert again.labels[again.idx_injected].tolist() == [-1] * 9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stealth": True, "features": "optimised"}, "cannot be optimised"),
        ({"evade": defences.SuspectLabels()}, "evade takes a defences.Pruning"),
    ],
)
def test_settings_that_clash(settings, cause):
    with pytest.raises(InputError, match=cause):
        nipa.Config(**settings)
