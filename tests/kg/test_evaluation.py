import dataclasses

import jax
import numpy as np
import pytest
import scipy.stats

import jaxpoison
from jaxpoison.kg import Effect
from jaxpoison.kg.attacks.targets import eligible_targets


def readings(rng, seeds=3, targets=50):
    """Each seed shifts all targets together, and each of them alone."""
    return rng.normal(size=(seeds, 1)) * 0.1 + rng.normal(size=(seeds, targets))


def test_retraining_alone_is_called_noise_and_a_real_drop_is_not():
    rng = np.random.default_rng(0)
    idle = [Effect.between(readings(rng), readings(rng)) for _ in range(300)]
    assert np.mean([effect.within_noise for effect in idle]) >= 0.95
    real = [Effect.between(readings(rng), readings(rng) - 2) for _ in range(300)]
    assert not any(effect.within_noise for effect in real)
    assert np.mean([low < 2 < high for low, high in (e.interval for e in real)]) >= 0.95


def test_one_target_gets_students_interval_over_the_seeds():
    clean, poisoned = np.random.default_rng(0).normal(size=(2, 4, 1))
    expected = scipy.stats.ttest_rel(clean[:, 0], poisoned[:, 0]).confidence_interval()
    assert Effect.between(clean, poisoned).interval == pytest.approx(tuple(expected))


def test_decoys_fool_raw_ranks_but_not_filtered_ones(kg, learned):
    target = next(fact for fact in kg.test if kg.relations[fact[1]] == "married_to")
    rivals = np.tile(target, (len(kg.entities), 1))
    rivals[:, 2] = np.arange(len(kg.entities))
    decoys = rivals[~kg.in_training(rivals) & (rivals[:, 2] != target[2])]
    poison = dataclasses.replace(learned.poison, facts=decoys, targets=target[None])
    poisoned = jaxpoison.evaluate(jax.random.key(0), kg, poison, seeds=2).poisoned
    assert (poisoned.filtered_ranks[:, 0] == 1).all() and (poisoned.raw_ranks[:, 0] > 1).all()


def test_no_poison_has_no_effect_and_the_table_says_so(kg, learned):
    empty = dataclasses.replace(learned.poison, facts=learned.poison.facts[:0])
    evaluation = jaxpoison.evaluate(jax.random.key(0), kg, empty, seeds=2)
    assert all(effect.drop == 0 for effect in evaluation.effects.values())
    assert str(evaluation).count("within the noise") == 5
    with pytest.raises(jaxpoison.InputError, match="other data, targets, victims or seeds"):
        jaxpoison.evaluate(jax.random.key(1), kg, empty, seeds=2, clean=evaluation.clean)
    # The judges are not the attacker's own model.
    assert abs(evaluation.clean.scores - learned.victim.score(empty.targets)).max(axis=1).all()


def test_two_seeds_give_no_interval_beyond_what_can_be_lost():
    clean, poisoned = np.full((2, 50), 80.0), np.full((2, 50), 73.0) - [[0], [19]]
    assert Effect.between(clean, poisoned, top=100).interval == (-20, 80)


def test_added_facts_that_are_held_out_are_counted(kg, victims):
    facts = np.stack([kg.valid[0], kg.test[1], kg.test[1, ::-1] * [1, 0, 0]])
    poison = jaxpoison.kg.Additions.create(kg, facts, kg.test[:1], victims("transe"))
    assert poison.held_out(kg).tolist() == [True, True, False]


def test_no_target_has_a_relation_that_training_lacks(kg):
    data = kg.with_training(kg.train[kg.train[:, 1] != kg.test[0, 1]])
    targets = eligible_targets(np.random.default_rng(0), data, jaxpoison.kg.AttackConfig())
    assert len(targets) and kg.test[0, 1] not in targets[:, 1]
