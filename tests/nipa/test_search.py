import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxpoison
from jaxpoison import InputError, gcn, nipa
from jaxpoison.graph.attacks import grouped_search, selection
from jaxpoison.graph.attacks.problem import Plan, Smoothing
from jaxpoison.graph.surrogate.objective import Objective
from jaxpoison.nipa import policies, search, starts
from jaxpoison.nipa.features import WIDTHS

KEY = jax.random.key(0)


def test_the_shipped_policy_needs_no_learning(graph, cfg, trained, problem, assert_within_rules):
    usual = dataclasses.replace(cfg, episodes=None, batch=None)
    shipped = nipa.attack(KEY, graph, cfg=usual)
    assert_within_rules(graph, shipped.poison, cfg.ratio)
    fresh = search.new_agent(KEY, problem, dataclasses.replace(cfg, pretrained=False)).policy
    assert shipped.objective > nipa.attack(KEY, graph, fresh, usual).objective + 0.05
    assert shipped.objective > 0.8 * trained.objective
    assert shipped.history.objective.max() == pytest.approx(shipped.objective, abs=0.15)
    with pytest.raises(InputError, match="give a config as cfg="):
        nipa.attack(KEY, graph, usual)
    with pytest.raises(InputError, match="shipped policy does not fit"):
        nipa.attack(KEY, graph, cfg=dataclasses.replace(cfg, hidden=8))


def test_training_goes_on_from_the_shipped_policy(trained):
    before, after = (
        it["heads"][1]["params"]["candidate"] for it in (policies.shipped_policy(3), trained.policy)
    )
    assert 0 < np.linalg.norm(after - before) < 0.5 * np.linalg.norm(before)


@pytest.mark.parametrize(("gain", "rounds"), [(1.0, 3), (-1.0, 6)])
def test_it_stops_when_rounds_no_longer_pay(graph, cfg, monkeypatch, gain, rounds):
    monkeypatch.setattr(search, "SMALLEST_GAIN", gain)
    history = nipa.train(KEY, graph, dataclasses.replace(cfg, episodes=None)).history
    assert len(history.objective) == rounds * cfg.batch


def test_refining_keeps_mostly_the_younger_half(cfg, problem, trained):
    plan = Plan(trained.poison.edges, trained.poison.labels)
    finalists = [selection.Finalist(plan, trained.poison, 0.5, 0.5, problem.smoothing)]
    made = starts.refining_starts(np.random.default_rng(0), cfg, problem, finalists, 4)
    places, half = {tuple(edge): n for n, edge in enumerate(plan.edges)}, len(plan.edges) // 2
    for log in made.plan.edges:
        kept = [places[tuple(edge)] for edge in log[:half]]
        assert len(set(kept)) == half and np.mean(kept) > 1.2 * half
        assert (log[half:] == len(problem.task.edits.degree)).all()
    assert len(set(made.smoothing.penalty)) == 3


@pytest.mark.parametrize(("own", "other"), [(16, 256), (128, 16)])
def test_a_poison_that_fits_one_width_loses(context, problem, monkeypatch, own, other):
    rates = {("fitted", own): 0.5, ("fitted", other): 0.2, ("sound", own): 0.45}
    rates |= {("sound", other): 0.45, ("weak", own): 0.3}
    monkeypatch.setattr(
        selection.Judges, "_error_rate", lambda _, poison, model, seeds: rates[poison, model.hidden]
    )
    monkeypatch.setattr(type(context), "problem", lambda _: problem)
    cfg = dataclasses.replace(context.cfg, model=gcn.Config(hidden=own))
    judges = selection.Judges(dataclasses.replace(context, cfg=cfg))
    judges.judge([(None, name, None) for name in ("weak", "fitted", "sound")])
    assert (judges.best.poison, judges.best.objective) == ("sound", 0.45)


def test_starts_hold_single_labels_and_mixes(cfg, problem):
    made = starts.fresh_starts(np.random.default_rng(0), cfg, problem, 6)
    assert [len(set(row)) for row in made.plan.labels] == [1, 3, 1, 2, 1, 1]
    # The sixth repeats the first's labels, so it must differ in another way.
    assert made.smoothing.penalty[5] != made.smoothing.penalty[0]


def test_refining_moves_the_penalty_from_the_parents(context, cfg, problem, trained):
    plans = Plan(np.stack([trained.poison.edges] * 2), np.stack([trained.poison.labels] * 2))
    plans.labels[1, 0] = (plans.labels[1, 0] + 1) % 3
    judges, usual = selection.Judges(context), float(problem.surrogate.penalty)
    judges.consider(plans, np.array([0, 1]), 1, Smoothing(0.2, usual * np.array([1, 30])))
    made = starts.refining_starts(np.random.default_rng(0), cfg, problem, judges.finalists, 4)
    np.testing.assert_allclose(made.smoothing.penalty / usual, [30, 16.5, 30, 40], rtol=1e-5)


def test_a_long_grouped_episode_spends_its_budget_in_fewer_refits(graph, cfg, monkeypatch):
    refits, advance = [], grouped_search._advance
    monkeypatch.setattr(grouped_search, "_advance", lambda *it: refits.append(1) or advance(*it))
    long = dataclasses.replace(cfg, ratio=0.2, mean_degree=40, search="grouped", finalists=1)
    poison = jaxpoison.baselines.greedy(KEY, graph, long).poison
    assert len(np.unique(poison.edges, axis=0)) == 2400
    assert len(refits) == grouped_search.MOST_REFITS


def test_ranking_drops_repeats_but_not_ties():
    edges = np.array([[[9, 1]], [[9, 2]], [[9, 1]], [[9, 3]], [[9, 4]]])
    plans = Plan(edges, np.array([[0], [0], [0], [0], [1]]))
    assert selection.rank_plans(plans, np.array([2, 2, 2, 3, 1])).tolist() == [3, 4, 0, 1]


def test_episodes_are_ranked_only_against_those_of_their_own_penalty():
    objective, penalties = np.array([0.3, 0.4, 0.9, 0.1, 0.8]), np.array([2, 2, 1, 5, 1])
    scores = search.scores_by_place(objective, penalties)
    assert np.argsort(-scores).tolist() == [1, 2, 3, 0, 4] and len(set(scores)) == 5


def test_beliefs_undo_a_models_scale_and_lean():
    graph = jaxpoison.datasets.synthetic(nodes=20_000, classes=3, features=10)
    truth, rng = np.eye(3)[:, graph.labels], np.random.default_rng(0)
    # Under unit Gaussian noise, the posterior's logits are the noisy one-hot rows themselves.
    exact = truth + rng.normal(size=truth.shape)
    skewed = (exact / 3 + np.array([[0.4], [0], [0]]))[None]
    beliefs = np.asarray(Objective.self_training(graph, skewed, skewed, 0).beliefs)
    error = np.abs(beliefs - softmax(exact, axis=0))[:, graph.idx_test]
    assert error.mean() < 0.02 and not beliefs[:, np.r_[graph.idx_train, graph.idx_val]].any()


def test_the_balanced_objective_is_one_minus_the_mean_recall():
    rng = np.random.default_rng(0)
    truth, logits = rng.choice(3, 5000, p=[0.8, 0.15, 0.05]), rng.normal(size=(3, 5000))
    logits[0] += 2
    objective = Objective(np.eye(3, dtype=np.float32)[:, truth]).balanced()
    recall = np.mean([(logits.argmax(axis=0)[truth == c] == c).mean() for c in range(3)])
    assert objective.errors(logits) / objective.size == pytest.approx(1 - recall, abs=2e-3)


def test_a_released_policy_keeps_its_values(cfg, problem):
    old = jaxpoison.load_policy(Path(__file__).parents[1] / "stored/0.4.0/nipa/policy.npz")
    new, rng = search.new_agent(KEY, problem, cfg, old).policy, np.random.default_rng(0)
    state, tables = rng.normal(size=3), [rng.normal(size=(4, width)) for width in WIDTHS]
    released = [it[:, -width:] for it, width in zip(tables, policies.RELEASED_WIDTHS, strict=True)]
    for level in range(3):
        before, after = (
            jaxpoison.hdqn.Head(32).apply(
                policy["heads"][level],
                np.concatenate([state, *(table[0] for table in inputs[:level])]),
                inputs[level],
            )
            for policy, inputs in ((old, released), (new, tables))
        )
        np.testing.assert_allclose(after, before, rtol=1e-2, atol=1e-3)


def test_the_synthetic_family_is_seeded_and_varied():
    graphs = [jaxpoison.datasets.synthetic_family(seed) for seed in range(8)]
    np.testing.assert_array_equal(graphs[1].edges, jaxpoison.datasets.synthetic_family(1).edges)
    degrees = [2 * it.num_edges / it.num_nodes for it in graphs]
    homophily = [np.equal(*it.labels[it.edges.T]).mean() for it in graphs]
    assert min(degrees) < 6 and max(degrees) > 15 and min(homophily) < 0.4 < 0.6 < max(homophily)
    assert len({len(it.classes) for it in graphs}) > 4 and any(it.featureless for it in graphs)


def test_the_label_head_is_given_the_chosen_partners_features(cfg, problem):
    env = search.new_agent(KEY, problem, cfg).env
    state, _ = env.step(KEY, env.reset(KEY), (2, 7, 1))
    table = env.options(state, (2,)).candidates.features
    for partner in (0, 150, 305):
        given = env.options(state, (2, partner)).given.features
        np.testing.assert_allclose(given[WIDTHS[0] :], table[partner], rtol=1e-2, atol=1e-3)
