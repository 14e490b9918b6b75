"""The grouped search of large graphs, on a small graph cut into small groups."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, baselines, nipa
from jaxpoison._utils import checkpoints
from jaxpoison.graph.attacks import budget, grouped_search
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.nipa.coarsening import coarsen

KEY = jax.random.key(0)


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(budget, "GROUP_SIZE", 70)


@pytest.fixture
def grouped(cfg):
    return dataclasses.replace(cfg, search="grouped")


def test_groups_hold_every_node_once():
    dealt = budget.Groups.deal(np.random.default_rng(0), 303, 9, 4)
    assert sorted(dealt.nodes[dealt.nodes < 312]) == list(range(312))
    np.testing.assert_array_equal(dealt.nodes[dealt.group, dealt.place], np.arange(312))
    assert (dealt.place[:303] < dealt.width).all() and (dealt.place[303:] >= dealt.width).all()


def test_the_size_of_the_job_picks_the_search(graph):
    large = jaxpoison.datasets.synthetic(nodes=20_000)
    assert AttackContext.of(KEY, large, nipa.Config()).budget.groups
    assert not AttackContext.of(KEY, graph, nipa.Config()).budget.groups
    for cfg in (nipa.Config(search="exact"), nipa.Config.paper()):
        assert not AttackContext.of(KEY, large, cfg).budget.groups
    with pytest.raises(InputError, match="coarsened"):
        nipa.Config.paper(search="grouped")


def test_a_miniature_keeps_degrees_and_homophily():
    graph = jaxpoison.datasets.synthetic(nodes=20_000, classes=4, degree=8.0)
    small = coarsen(np.random.default_rng(0), graph, np.eye(4)[:, graph.labels])

    def traits(graph):
        degrees = graph.adjacency().sum(axis=1)
        return degrees.mean(), np.median(degrees), np.equal(*graph.labels[graph.edges.T]).mean()

    assert small.num_nodes == 2048
    np.testing.assert_allclose(traits(small), traits(graph), rtol=0.1)


def test_nipa_learns_on_the_miniature_and_beats_random(
    graph, grouped, assert_within_rules, assert_repeats
):
    result = nipa.train(KEY, graph, dataclasses.replace(grouped, episodes=32))
    assert_within_rules(graph, result.poison, grouped.ratio)
    both = result.poison, baselines.random(KEY, graph, grouped).poison
    ours, chance = (jaxpoison.evaluate(KEY, graph, each).points_lost for each in both)
    assert ours > max(chance, 0) + 10
    labels = graph.labels.copy()
    labels[graph.idx_test] = np.roll(labels[graph.idx_test], 1)
    again = nipa.train(KEY, graph.replace(labels=labels), dataclasses.replace(grouped, episodes=32))
    assert_repeats(again.poison, result.poison)


def test_a_saved_policy_resumes(graph, grouped, trained, tmp_path, monkeypatch, assert_repeats):
    stride, count = grouped_search._advance, itertools.count(3)

    def stride_or_stop(*args):
        if next(count) == 2:
            raise KeyboardInterrupt
        return stride(*args)

    monkeypatch.setattr(checkpoints.Checkpoint, "due", True)
    monkeypatch.setattr(grouped_search, "_advance", stride_or_stop)
    whole = nipa.attack(KEY, graph, trained.policy, grouped)
    strides, count = next(count) - 3, itertools.count()
    with pytest.raises(KeyboardInterrupt):
        nipa.attack(KEY, graph, trained.policy, grouped, checkpoint=tmp_path)
    resumed = nipa.attack(KEY, graph, trained.policy, grouped, checkpoint=tmp_path)
    assert_repeats(resumed.poison, whole.poison)
    assert next(count) == strides + 1 and whole.objective > 0.65 * trained.objective


def test_fga(graph, grouped, assert_within_rules):
    poisons = [
        attack(KEY, graph, grouped).poison for attack in (baselines.fga, baselines.preferential)
    ]
    assert_within_rules(graph, poisons[0], grouped.ratio)
    swapped, first = (jaxpoison.evaluate(KEY, graph, each).points_lost for each in poisons)
    assert swapped > first


@pytest.mark.parametrize("attack", [baselines.greedy, baselines.random])
def test_stealth_and_evasion_keep_their_limits(graph, grouped, attack, assert_within_rules):
    defence = jaxpoison.defences.Pruning("jaccard", 0.05)
    cfg = dataclasses.replace(grouped, stealth=True, evade=defence)
    poison, budget = attack(KEY, graph, cfg).poison, AttackContext.of(KEY, graph, cfg).budget
    assert_within_rules(graph, poison, cfg.ratio, cap=None)
    poisoned = jaxpoison.inject(graph, poison)
    np.testing.assert_array_equal(poisoned.adjacency()[300:].sum(axis=1), budget.degrees)
    assert (np.bincount(poison.labels, minlength=3) <= budget.label_caps).all()
    assert len(defence(poisoned).edges_from(300)) == len(poison.edges)
