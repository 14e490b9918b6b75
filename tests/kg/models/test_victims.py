import dataclasses

import jax
import numpy as np
import optax
import pytest
import scipy.stats

import jaxpoison
from jaxpoison import InputError
from jaxpoison.kg import MODELS, Training, fit, rank
from jaxpoison.kg.data.incidence import PADDING, group_by_relation
from jaxpoison.kg.models.calibration import platt
from jaxpoison.kg.models.ranking import guessing_mrr, rank_by
from jaxpoison.kg.models.scoring import Embeddings, Relation
from jaxpoison.kg.models.update import Batches, Rates, descend, first_state


def plain_ranks(victim, kg, facts):
    """From one score for each rival, SciPy's average ranks and a set of the known facts."""
    known = set(map(tuple, np.concatenate([kg.train, kg.valid, kg.test]).tolist()))
    raw, filtered = np.zeros((2, 2, len(facts)))
    for side, column in enumerate((2, 0)):
        for row, fact in enumerate(facts):
            negatives = np.tile(fact, (len(kg.entities), 1))
            negatives[:, column] = np.arange(len(kg.entities))
            scores, answer = victim.score(negatives), fact[column]
            raw[side, row] = scipy.stats.rankdata(-scores)[answer]
            dropped = np.array([tuple(rival) in known for rival in negatives.tolist()])
            dropped[answer] = False
            filtered[side, row] = scipy.stats.rankdata(-np.where(dropped, -np.inf, scores))[answer]
    return raw, filtered


@pytest.mark.parametrize("model", MODELS)
def test_each_model_infers_held_out_facts(kg, victims, model):
    assert rank(victims(model), kg).hits(10) > 0.8


@pytest.mark.parametrize("model", ["transe", "transr", "distmult"])
def test_ranks_with_many_ties(kg, victims, model):
    rng = np.random.default_rng(0)
    # Small whole numbers give exact scores, so both computations see the same ties.
    tables = jax.tree.map(
        lambda table: rng.integers(2, size=table.shape).astype("f"), victims(model).embeddings
    )
    victim = dataclasses.replace(victims(model), embeddings=tables)
    facts = np.concatenate([kg.test[:20], [[0, 0, 1], [3, 2, 3]]])
    ranks, (raw, filtered) = rank(victim, kg, facts), plain_ranks(victim, kg, facts)
    assert (raw % 1).any() and (filtered < raw).any()
    np.testing.assert_array_equal(ranks.raw, raw)
    np.testing.assert_array_equal(ranks.filtered, filtered)
    assert ranks.mrr() == pytest.approx((1 / filtered).mean())
    assert ranks.hits(50, filtered=False) == (raw <= 50).mean()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_score_that_is_not_finite_is_an_error(kg, victims, bad):
    tables = victims("distmult").embeddings
    broken = tables._replace(entities=tables.entities.at[7, 0].set(bad))
    victim = dataclasses.replace(victims("distmult"), embeddings=broken)
    with pytest.raises(FloatingPointError, match="not finite"):
        rank(victim, kg, kg.test[:1])
    with pytest.raises(FloatingPointError, match="not finite"):
        victim.score(np.array([7, 0, 1]))


@pytest.mark.exact_products
def test_a_step_is_adagrad_on_the_dense_loss_and_leaves_other_rows_alone():
    model = MODELS["distmult"]
    tables = jax.device_get(model.init(jax.random.key(0), 9, 3, 4))
    facts, negatives = np.array([[0, 0, 1], [2, 1, 3], [7, 2, 8]]), np.array([4, 5, 6])

    def dense_loss(entities):
        total = 0
        for head, relation, tail in facts[:2]:
            for anchor, answer in ((head, tail), (tail, head)):
                scores = entities @ (entities[anchor] * tables.relations.vector[relation])
                total -= jax.nn.log_softmax(scores[np.r_[answer, negatives]])[0]
                total += 0.1 * (abs(entities[anchor]) ** 3).sum()
        return total

    grads = np.asarray(jax.jit(jax.grad(dense_loss))(tables.entities))
    expected = tables.entities - 0.5 * grads / np.sqrt((grads**2).mean(1, keepdims=True) + 1e-8)
    weights = np.array([[[1, 1, 0]]], "f")
    batches = Batches(facts[None, None], weights, negatives[None, None])
    rates = Rates(Embeddings(0.5, Relation(0.1, None)), 0.0)
    sizes = len(tables.entities), *tables.relations.vector.shape
    state = first_state(model, jax.random.key(0), sizes, rates)._replace(tables=tables)
    after = descend(model, state, batches, 1, rates, 0.1).tables
    np.testing.assert_allclose(after.entities, expected, atol=1e-4)
    np.testing.assert_array_equal(after.entities[7:], tables.entities[7:])


@pytest.mark.cpu_only
def test_the_key_decides_the_victim(kg, victims):
    again, other = (fit(jax.random.key(seed), kg, "transe", Training(dim=32)) for seed in (0, 1))
    scores = victims("transe").score(kg.test)
    np.testing.assert_allclose(again.score(kg.test), scores, rtol=1e-2)
    assert abs(other.score(kg.test) - scores).max() > 0.5


def test_groups_hold_each_fact_once_under_one_relation():
    relations = np.random.default_rng(0).integers(300, size=2000) ** 2 // 300
    groups = group_by_relation(relations, 8)
    assert sorted(groups[groups != PADDING]) == list(range(2000))
    assert all(len(set(relations[group[group != PADDING]])) == 1 for group in groups)


def test_platt_finds_the_odds_of_two_gaussians():
    rng = np.random.default_rng(0)
    # With unit variance, the log odds are (5 - 3) x + (3² - 5²) / 2.
    line = platt(rng.normal(5, size=50_000), rng.normal(3, size=50_000))
    assert line == pytest.approx((2, -8), rel=0.03)
    assert np.isfinite(platt(np.ones(50), np.zeros(50))).all()


def test_plausibility_tells_true_from_corrupted(kg, victims):
    false = kg.test.copy()
    false[:, 2] = np.random.default_rng(0).integers(len(kg.entities), size=len(false))
    victim = victims("transe")
    assert victim.plausibility(kg.test).mean() > 0.85 > 0.15 > victim.plausibility(false).mean()


@pytest.mark.parametrize("model", ["transr", "rotate"])
def test_a_saved_victim_opens_whole(kg, victims, tmp_path, model):
    jaxpoison.save_victim(tmp_path / "victim", victims(model))
    loaded = jaxpoison.load_victim(tmp_path / "victim")
    assert (loaded.name, loaded.training) == (model, victims(model).training)
    np.testing.assert_array_equal(*(v.plausibility(kg.test) for v in (loaded, victims(model))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"about": "{"}, "not a saved victim"),
        ({"entities": np.zeros((3, 5), "f")}, "do not fit"),
        ({"entities": np.array([{}])}, "not a plain array"),
        ({"relation_vectors": np.full((9, 32), np.nan, "f")}, "not finite"),
    ],
)
def test_a_damaged_victim_is_refused(victims, tmp_path, change, cause):
    path = tmp_path / "victim.npz"
    jaxpoison.save_victim(path, victims("transe"))
    with np.load(path) as arrays:
        changed = dict(arrays) | change
    np.savez(path, **changed)
    with pytest.raises(InputError, match=cause):
        jaxpoison.load_victim(path)


def test_a_victim_with_any_byte_changed_opens_whole_or_is_refused(kg, victims, tmp_path):
    jaxpoison.save_victim(path := tmp_path / "victim.npz", victim := victims("transe"))
    whole, refused = path.read_bytes(), 0
    start = whole.index(b"entities.npy")
    for place in [*range(start, start + 160), *range(len(whole) - 280, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert (jaxpoison.load_victim(path).embeddings[0] == victim.embeddings[0]).all()
        except InputError:
            refused += 1
    assert refused > 100


def test_guessing_mrr_is_that_of_random_scores():
    kg, rng = jaxpoison.datasets.synthetic_kg(0, 10), np.random.default_rng(0)
    facts = np.repeat(kg.test[:1], 4000, axis=0)
    random = rank_by(lambda asked: rng.random(len(asked)), kg, facts).mrr()
    assert guessing_mrr(kg, facts).mean() == pytest.approx(random, rel=0.1)


def test_distmult_reaches_published_accuracy_on_wn18(real_data):
    wn18 = jaxpoison.datasets.load("wn18")
    victim = fit(jax.random.key(0), wn18, "distmult", Training(epochs=8))
    assert rank(victim, wn18).hits(10) > 0.93


def test_a_victim_with_optax_rates_trains_saves_and_is_attacked(kg, rata_cfg, tmp_path):
    falling, key = optax.linear_schedule(0.15, 0.01, 500), jax.random.key(0)
    training = Training(dim=32, learning_rate=optax.adam(0.05), relation_rate=falling)
    victim = fit(key, kg, "transe", training)
    assert jaxpoison.kg.rank(victim, kg).mrr() > 0.1
    with pytest.warns(UserWarning, match="Optax rates are not saved"):
        jaxpoison.save_victim(tmp_path / "victim.npz", victim)
    loaded = jaxpoison.load_victim(tmp_path / "victim.npz")
    np.testing.assert_array_equal(loaded.score(kg.test), victim.score(kg.test))
    result = jaxpoison.rata.train(key, kg, rata_cfg, victim=victim)
    assert result.stand_in.training == victim.training and result.expected_gain.mean() > 0
