"""The engine on problems small enough to solve by hand or by dynamic programming."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import struct

import jaxpoison
from jaxpoison import hdqn
from jaxpoison._utils.fingerprint import fingerprint, user_code
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.hdqn import acting, trainer
from jaxpoison.hdqn.learner import Replay, Transition, transition_loss

KEY = jax.random.key(0)
STATES, FIRST, SECOND = 4, 2, 3


class Corridor(struct.PyTreeNode):
    """Each step takes two choices. The first also moves 1 or 2 places on; place 3 is the end."""

    rewards: jax.Array  # [place, first, second]
    legal: jax.Array
    final_reward: float
    levels = 2
    horizon = 3

    def reset(self, key, start):
        return start

    def situation(self, place):
        return place

    def options(self, place, chosen):
        if not chosen:
            return hdqn.Options(None, jnp.arange(FIRST), jnp.full(FIRST, place < 3))
        return hdqn.Options(chosen[0], jnp.arange(SECOND), self.legal[place, chosen[0]])

    def step(self, key, place, chosen):
        return jnp.minimum(place + 1 + chosen[0], 3), self.rewards[place, *chosen]

    def finish(self, place):
        return place, self.final_reward


@dataclasses.dataclass(frozen=True)
class Table:
    def encode(self, params, problem, place):
        return place

    def values(self, params, level, place, options):
        row = params[0][place] if level == 0 else params[1][place, options.given]
        return row[options.candidates]


def blank_table():
    return jnp.zeros((STATES, FIRST)), jnp.zeros((STATES, FIRST, SECOND))


def corridor(seed):
    rng = np.random.default_rng(seed)
    legal = np.arange(SECOND) != rng.integers(SECOND, size=(STATES, FIRST, 1))
    # An illegal action would pay best, so using one anywhere would show in the values.
    rewards = np.where(legal, rng.uniform(-1, 1, legal.shape), 50)
    return Corridor(jnp.asarray(rewards), jnp.asarray(legal), 2.0)


def true_values(problem, discount):
    values = np.where(problem.legal, np.asarray(problem.rewards), -np.inf)
    for place in (2, 1, 0):
        for first in range(FIRST):
            after = place + 1 + first
            future = problem.final_reward if after >= 3 else discount * values[after].max()
            values[place, first] += future
    return values[:3]


def train(problem, cfg, rounds, epsilon=0.7):
    agent = hdqn.Trainer(problem, Table(), blank_table(), cfg)
    for key in jax.random.split(KEY, rounds):
        batch = agent.play(key, np.zeros(16, int), np.full(16, epsilon, np.float32))
    return agent, batch


@pytest.mark.parametrize(
    ("seed", "discount", "shortlist"), [(0, 0.9, None), (1, 1.0, 2), (2, 0.5, 2)]
)
def test_it_learns_the_true_q_values(seed, discount, shortlist):
    problem = corridor(seed)
    cfg = hdqn.Config(discount, 0.02, target_period=5, replay_capacity=256, shortlist=shortlist)
    agent, _ = train(problem, cfg, 400)
    expected, (first, second) = true_values(problem, discount), agent.params
    legal = np.isfinite(expected)
    np.testing.assert_allclose(first[:3], expected.max(axis=2), atol=0.05)
    np.testing.assert_allclose(second[:3][legal], expected[legal], atol=0.05)
    assert not second[:3][~legal].any() and not first[3].any()
    greedy = agent.play(KEY, np.zeros(16, int), np.zeros(16, np.float32))
    assert set(greedy.steps) <= {2, 3} and (greedy.outcomes == 3).all()
    if discount == 1:
        np.testing.assert_allclose(greedy.returns, expected[0].max(), atol=1e-5)


def test_the_target_network_stays_put_between_copies():
    cfg = hdqn.Config(1.0, 0.02, target_period=10**6, replay_capacity=256, shortlist=2)
    problem = corridor(0)
    agent, _ = train(problem, cfg, 200)
    legal = np.asarray(problem.legal[0])
    # The target is still all zeros, so the first place is worth its own reward and no more.
    np.testing.assert_allclose(agent.params[1][0][legal], problem.rewards[0][legal], atol=0.05)


def test_chunking_does_not_change_the_result(monkeypatch, assert_repeats):
    cfg = hdqn.Config(replay_capacity=256, shortlist=2)
    whole, _ = train(corridor(0), cfg, 5)
    monkeypatch.setattr(trainer, "CHUNK_SECONDS", 0)
    assert_repeats(train(corridor(0), cfg, 5)[0].params, whole.params)


def test_new_rates_compile_nothing():
    train(corridor(0), hdqn.Config(replay_capacity=256, shortlist=2), 2)
    with Stopwatch() as watch:
        train(corridor(1), hdqn.Config(0.3, 0.1, replay_capacity=256, shortlist=2), 2, 0.2)
    assert watch.compile_seconds == 0


def test_exploration_is_uniform_over_legal_actions_at_each_level():
    problem, table = corridor(0), (blank_table()[0].at[0, 1].set(1), blank_table()[1])
    keys = jax.random.split(KEY, 20_000)
    (first, second), _ = jax.vmap(
        lambda key: acting.decide(key, problem, Table(), table, 0, 0.5, None)
    )(keys)
    assert first.mean() == pytest.approx(0.75, abs=0.02)
    shares = np.bincount(second[first == 1], minlength=SECOND) / (first == 1).sum()
    np.testing.assert_allclose(shares[np.asarray(problem.legal[0, 1])], [0.75, 0.25], atol=0.02)


@pytest.mark.parametrize(("reward", "slope"), [(0.25, -0.25), (100.0, -1.0), (-100.0, 1.0)])
def test_the_error_is_clipped_not_the_loss(reward, slope):
    problem, table = corridor(0), blank_table()
    _, decision = acting.decide(KEY, problem, Table(), table, 0, 0.0, None)
    transition = Transition(decision, reward, 1, problem.options(1, ()))
    grads = jax.grad(transition_loss)(table, table, problem, Table(), 0.9, transition)
    assert [float(each.sum()) for each in grads] == [slope, slope]


def test_replay_keeps_the_newest_valid_items():
    replay = Replay.empty(jnp.array(0), 4).add(jnp.array([1, 2, 3]), jnp.array([True, False, True]))
    assert set(replay.sample(KEY, 100).tolist()) == {1, 3}
    replay = replay.add(jnp.array([4, 5, 6]), jnp.ones(3, bool))
    assert set(replay.sample(KEY, 100).tolist()) == {3, 4, 5, 6}


def test_a_reward_that_is_not_finite_is_an_error():
    problem = corridor(0).replace(final_reward=float("nan"))
    with pytest.raises(FloatingPointError, match="not finite"):
        train(problem, hdqn.Config(replay_capacity=256, shortlist=2), 2)


class Hindsight(Corridor):
    """Pays the corridor's rewards only at the end, each to the step that earned it."""

    def reset(self, key, start):
        return start, jnp.zeros((), int), jnp.zeros(self.horizon)

    def situation(self, state):
        return state[0]

    def options(self, state, chosen):
        return super().options(state[0], chosen)

    def step(self, key, state, chosen):
        place, steps, owed = state
        after, reward = super().step(key, place, chosen)
        owed = owed.at[steps].set((reward + self.final_reward * (after == 3)) * (place < 3))
        return (after, steps + 1, owed), jnp.zeros(())

    def finish(self, state):
        return state[0], state[2]


def test_shares_of_a_final_reward_reach_the_steps_that_earned_them():
    plain = corridor(0)
    cfg = hdqn.Config(0.5, 0.02, target_period=5, replay_capacity=256, shortlist=2)
    agent, _ = train(Hindsight(**vars(plain)), cfg, 400)
    np.testing.assert_allclose(agent.params[0][:3], true_values(plain, 0.5).max(axis=2), atol=0.05)


def test_the_pure_functions_scan_and_vmap_to_what_the_trainer_learns():
    problem, cfg = corridor(0), hdqn.Config(replay_capacity=256, shortlist=2)
    starts = np.zeros(16, int)

    def play(key):
        begin_key, play_key = jax.random.split(key)
        keys = jax.random.split(begin_key, 16)
        state, info = jax.lax.scan(
            lambda state, n: hdqn.step(
                jax.random.fold_in(play_key, n), state, problem, Table(), 0.7, cfg
            ),
            hdqn.init(keys, problem, Table(), blank_table(), starts, cfg),
            jnp.arange(problem.horizon),
        )
        state, batch = hdqn.finish(state, problem)
        return state.learner.params, batch, info

    keys = jnp.concatenate([jax.random.split(KEY, 1), jax.random.key(1)[None]])
    params, batch, info = jax.jit(jax.vmap(play))(keys)
    agent, expected = train(problem, cfg, 1)
    np.testing.assert_allclose(params[1][0], agent.params[1], atol=1e-6)
    np.testing.assert_allclose(batch.returns[0], expected.returns, atol=1e-6)
    np.testing.assert_allclose(info.rewards.sum(axis=1) + 2, batch.returns, atol=1e-6)
    np.testing.assert_array_equal(info.active.sum(axis=1), batch.steps)
    assert (batch.returns[0] != batch.returns[1]).any()


@pytest.mark.parametrize("rate", [optax.constant_schedule(5e-3), optax.adamw(5e-3, weight_decay=0)])
def test_an_optax_schedule_or_optimiser_stands_in_for_the_rate(rate):
    cfg = hdqn.Config(replay_capacity=256, shortlist=2, target_period=2)
    plain, given = (train(corridor(0), c, 3)[0] for c in (cfg, cfg.replace(learning_rate=rate)))
    np.testing.assert_allclose(given.params[1], plain.params[1], atol=1e-6)
    assert plain.params[1].any() and user_code(cfg.replace(learning_rate=rate))
    named = [jaxpoison.resumable(cfg.replace(learning_rate=rate), name) for name in "aab"]
    first, same, other = map(fingerprint, named)
    assert first == same != other and not user_code(named)
