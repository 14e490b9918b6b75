import dataclasses
import functools

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, baselines, rata
from jaxpoison.rata.training import replay

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def train(kg, rata_cfg, learned):
    def call(**changes):
        cfg = dataclasses.replace(rata_cfg, **changes)
        return rata.train(KEY, kg, cfg, victim=learned.victim, stand_in=learned.stand_in)

    return call


def test_it_learns(learned, train, rata_cfg):
    untrained = train(learning=rata_cfg.learning.replace(learning_rate=0.0))
    assert learned.history.gain[-5:].mean() > 1.5 * untrained.history.gain.mean()
    assert learned.expected_gain.mean() > untrained.expected_gain.mean()


def test_fresh_victims_lose_more_than_to_the_controls(kg, learned, rata_cfg, assert_legal):
    assert_legal(learned, most=10)
    ours = jaxpoison.evaluate(KEY, kg, learned.poison)
    assert not ours.effects["score"].within_noise and ours.effects["filtered_mrr"].drop > 0
    for method in (baselines.random_facts, baselines.greedy_facts):
        poison = method(KEY, kg, rata_cfg, victim=learned.victim).poison
        theirs = jaxpoison.evaluate(KEY, kg, poison, clean=ours.clean)
        assert ours.effects["score"].drop > theirs.effects["score"].drop


def test_the_return_is_the_papers_reward(learned):
    history = learned.history
    factor = (1 - 1 / np.maximum(history.facts, 1) + 0.5) * learned.victim.slope
    np.testing.assert_allclose(history.returns, factor * history.gain, atol=1e-4)


def test_a_policy_attacks_unseen_targets_without_learning(kg, learned, rata_cfg, train, tmp_path):
    others = kg.test[~np.isin(kg.test[:, ::2], learned.poison.targets[:, ::2]).any(axis=1)][:12]
    cfg = dataclasses.replace(rata_cfg, targets=others)
    models = {"victim": learned.victim, "stand_in": learned.stand_in}
    jaxpoison.save_policy(tmp_path / "policy.npz", learned.policy)
    result = rata.attack(KEY, kg, jaxpoison.load_policy(tmp_path / "policy.npz"), cfg, **models)
    jax.tree.map(np.testing.assert_array_equal, result.policy, learned.policy)
    assert result.history.gain.shape == (1, 12)
    assert result.expected_gain.mean() > 0.5 * train(targets=others).expected_gain.mean()
    with pytest.raises(InputError, match="not a RATA policy"):
        rata.attack(KEY, kg, {"heads": []}, cfg, **models)


def test_it_raises_false_facts(kg, train, assert_legal):
    result = train(goal="raise", plausibility="low")
    assert_legal(result)
    effect = jaxpoison.evaluate(KEY, kg, result.poison).effects["score"]
    assert effect.poisoned > effect.clean + effect.noise


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("risk", ["sum", "max"])
def test_any_policy_keeps_the_rules(kg, train, rata_cfg, assert_legal, seed, risk):
    rng = np.random.default_rng(seed)
    # Targets that share entities compete for the same facts.
    targets = kg.test[np.argsort(-kg.degrees[kg.test[:, 2]], kind="stable")[:12]]
    wild = rata_cfg.learning.replace(epsilon_start=1.0, epsilon_end=1.0)
    budget = 10 ** rng.uniform(-3, 0.5, 12)
    result = train(
        targets=targets, budget=budget, risk=risk, episodes=3, learning=wild, may_stop=False
    )
    assert len(result.poison.facts)
    assert_legal(result, {"sum": sum, "max": max}[risk], most=10)


def test_a_budget_too_small_for_any_fact_says_so(train):
    with pytest.warns(UserWarning, match="poison is empty"):
        result = train(budget=1e-30, episodes=2)
    assert result.poison.facts.shape == (0, 3) and not result.history.facts.any()


@pytest.mark.cpu_only
def test_test_facts_never_steer_it(kg, learned, rata_cfg):
    cfg = dataclasses.replace(rata_cfg, targets=learned.poison.targets)
    blind = dataclasses.replace(kg, test=[])
    again = rata.train(KEY, blind, cfg, victim=learned.victim)
    np.testing.assert_array_equal(again.poison.facts, learned.poison.facts)


def test_many_targets_are_played_in_blocks(kg, train, monkeypatch, assert_legal):
    monkeypatch.setattr("jaxpoison.rata.training.MOST_TARGETS_AT_ONCE", 12)
    result = train(targets=23, episodes=5)
    assert_legal(result)
    assert result.history.gain.shape == (5, 23) and len(set(result.poison.target)) > 20


def test_the_papers_episode_on_the_whole_entity_set(kg, victims, assert_legal):
    cfg = rata.Config.paper(
        model="distmult",
        targets=2,
        episodes=3,
        most_facts=6,
        budget=100.0,
        shortlist=None,
        ways=None,
    )
    result = rata.train(KEY, kg, cfg, victim=victims("distmult"))
    assert_legal(result)
    # Two targets are each played four times a round.
    assert result.history.facts.tolist() == [[6, 6]] * 12


def test_a_user_plays_every_target_under_vmap_and_scan(kg, learned, rata_cfg):
    models = {"victim": learned.victim, "stand_in": learned.stand_in}
    env = rata.Environment.create(KEY, kg, rata_cfg, **models)

    def step(state, _):
        chosen = ()
        for _ in range(env.levels):
            chosen += (env.options(state, chosen).legal.argmax(),)
        return env.step(KEY, state, chosen)

    play = jax.vmap(lambda row: jax.lax.scan(step, env.reset(KEY, row), length=env.horizon)[0])
    poison = env.poison(states := jax.jit(play)(np.arange(12)))
    np.testing.assert_array_equal(poison.targets, learned.poison.targets)
    spent = np.bincount(poison.target, poison.risk)
    assert len(poison.facts) > 12 and spent.max() <= 1.5
    assert spent[0] == pytest.approx(1.5 - float(states.left[0]), abs=1e-3)
    with pytest.raises(InputError, match="another target"):
        env.poison(states._replace(start=0 * states.start))


@dataclasses.dataclass(frozen=True)
class Linear:
    """A whole Q-network: one weight for each feature of a candidate."""

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key, env):
        levels = (env.options(env.reset(key, 0), (0,) * n) for n in range(env.levels))
        return {"weights": [np.zeros(each.candidates.shape[1], "f") for each in levels]}

    def encode(self, params, env, situation):
        return None

    def values(self, params, level, encoding, options):
        return options.candidates @ params["weights"][level]


def test_a_users_network_learns_saves_and_replays(kg, learned, rata_cfg, tmp_path):
    models = {"victim": learned.victim, "stand_in": learned.stand_in}
    cfg = dataclasses.replace(rata_cfg, episodes=3, network=Linear())
    jaxpoison.save_policy(tmp_path / "policy.npz", rata.train(KEY, kg, cfg, **models).policy)
    policy = jaxpoison.load_policy(tmp_path / "policy.npz")
    result = replay(KEY, kg, policy, cfg, **models)
    jax.tree.map(np.testing.assert_array_equal, result.policy, policy)
    assert policy["weights"][2].any() and result.history.gain.shape == (3, 12)
