import dataclasses
import subprocess
import sys

import flax.linen as nn
import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, baselines, gcn, hdqn, nipa
from jaxpoison.nipa.schedule import schedule

KEY = jax.random.key(0)


class Bilinear(nn.Module):
    @nn.compact
    def __call__(self, context, candidates):
        return candidates @ nn.Dense(candidates.shape[1])(context)


def test_the_poison_keeps_the_rules(graph, cfg, trained, assert_within_rules):
    assert_within_rules(graph, trained.poison, cfg.ratio)
    assert len(trained.history.objective) == cfg.episodes
    edges = len(trained.poison.edges)
    # A quarter are whole, and the others refine half of a poison.
    assert trained.steps == cfg.episodes // 4 * (edges + 3 * (edges - edges // 2))


def test_it_beats_random_on_fresh_victims(graph, cfg, trained, assert_repeats):
    ours = jaxpoison.evaluate(KEY, graph, trained.poison)
    chance = jaxpoison.evaluate(KEY, graph, baselines.random(KEY, graph, cfg).poison)
    assert_repeats(ours.clean, chance.clean)
    assert ours.points_lost > max(chance.points_lost, 0) + 10


def test_the_gain_comes_from_learning(graph, cfg):
    # This key's untrained network is a lucky one, so a shorter training may only tie with it.
    scratch = dataclasses.replace(cfg, episodes=192, pretrained=False, refine=False)
    frozen = dataclasses.replace(scratch, learning=hdqn.Config(learning_rate=0.0))
    learned, untrained = (nipa.train(KEY, graph, it).history.objective for it in (scratch, frozen))
    assert learned[-8:].min() > untrained.max() and learned[-8:].mean() > untrained.mean() + 0.1


def test_test_labels_do_not_steer_the_poison(graph, cfg, trained, assert_repeats):
    labels, rng = graph.labels.copy(), np.random.default_rng(0)
    labels[graph.idx_test] = rng.permutation(labels[graph.idx_test])
    labels[graph.idx_test[0]] = 99  # nor does a class that only they hold
    again = nipa.train(KEY, graph.replace(labels=labels), cfg)
    assert_repeats((again.poison, again.policy), (trained.poison, trained.policy))


def test_jraph_input_and_other_class_numbers_give_the_same_poison(
    graph, cfg, trained, assert_repeats
):
    again = nipa.train(KEY, jaxpoison.to_jraph(graph.replace(labels=5 * graph.labels + 2)), cfg)
    expected = trained.poison.replace(labels=5 * trained.poison.labels + 2)
    assert_repeats(again.poison, expected)


def test_double_precision_mode_gives_the_same_poison(graph, cfg, trained, assert_repeats):
    with jax.enable_x64(True):
        assert_repeats(nipa.train(KEY, graph, cfg).poison, trained.poison)


@pytest.mark.cpu_only
def test_another_process_finds_the_same_poison(cfg, trained):
    script = f"""
import jax, jaxpoison
graph = jaxpoison.datasets.synthetic(0, nodes=300, classes=3, features=200)
cfg = jaxpoison.nipa.Config(
    ratio={cfg.ratio}, episodes={cfg.episodes}, batch={cfg.batch}, finalists={cfg.finalists}
)
poison = jaxpoison.nipa.train(jax.random.key(0), graph, cfg).poison
print(poison.edges.tolist(), poison.labels.tolist(), poison.features.indices.tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    parts = trained.poison.edges, trained.poison.labels, trained.poison.features.indices
    assert printed.strip() == " ".join(str(part.tolist()) for part in parts)


def test_the_papers_config(graph, assert_within_rules):
    cfg = nipa.Config.paper(ratio=0.01, episodes=3, model=gcn.Config(epochs=20))
    result = nipa.train(KEY, graph, cfg)
    assert_within_rules(graph, result.poison, 0.01, cap=None)
    steps, returns = len(result.poison.edges), result.history.returns
    assert ((returns + steps) % 2 == 0).all() and (np.abs(returns) <= steps).all()
    errors = result.history.objective * len(graph.idx_train)
    np.testing.assert_allclose(errors, errors.round(), atol=1e-4)
    assert result.poison.features.data.std() == pytest.approx(1, abs=0.15)
    encoder = result.policy["encoder"]["params"]
    # Biases start at zero, so these show that the loss reaches both encoders.
    assert encoder["Structure2Vec_0"]["bias"].any() and encoder["Dense_0"]["bias"].any()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"episodes": 0}, "episodes"),
        ({"network": Bilinear}, "Flax module"),
        ({"batch": 2.5}, "batch"),
        ({"reward": "big"}, "one of change, sign"),
        ({"degree_cap": 0.5}, "degree_cap"),
        ({"learning": hdqn.Config(discount=2)}, "discount"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(InputError, match=cause):
        nipa.Config(**settings)


@pytest.mark.parametrize("settings", [{}, {"episodes": 32}, {"episodes": 32, "batch": 128}])
def test_the_schedule_is_the_same_on_any_device(context, monkeypatch, settings):
    on_this = schedule(cfg := nipa.Config(**settings), context, False, True)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert schedule(cfg, context, False, True) == on_this
    assert on_this.fresh + on_this.refining >= 4 and on_this.batch == 8


def test_a_users_head_learns_saves_and_replays(graph, cfg, tmp_path, assert_repeats):
    own = dataclasses.replace(cfg, episodes=32, network=Bilinear())
    result = nipa.train(KEY, graph, own)
    assert result.policy["heads"][1]["params"]["Dense_0"]["bias"].any()
    jaxpoison.save_policy(tmp_path / "policy.npz", result.policy)
    policy = jaxpoison.load_policy(tmp_path / "policy.npz")
    whole = dataclasses.replace(own, episodes=None, network=nipa.Network(head=Bilinear()))
    assert_repeats(nipa.attack(KEY, graph, policy, whole).policy, result.policy)
    with pytest.raises(InputError, match="default network"):
        nipa.attack(KEY, graph, policy, cfg)


def test_a_driver_refuses_tracers_and_names_the_pure_functions(graph, cfg):
    with pytest.raises(InputError, match=r"train runs on the host.*hdqn\.step"):
        jax.vmap(lambda key: nipa.train(key, graph, cfg))(KEY[None])
    assert "cannot be traced" in nipa.train.__doc__
