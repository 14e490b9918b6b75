import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError
from jaxpoison.kg import Additions, Scorer, Training, fit, rank
from jaxpoison.kg.models.ranking import rank_by

KEY = jax.random.key(0)


@pytest.mark.exact_products
def test_distmult_as_a_scorer_trains_to_the_built_in_model(kg):
    brief = Training(dim=32, epochs=2)
    own = fit(KEY, kg, Scorer(lambda h, r, t: (h * r * t).sum(), multilinear=True), brief)
    np.testing.assert_allclose(
        own.score(kg.test), fit(KEY, kg, "distmult", brief).score(kg.test), atol=1e-3
    )


@pytest.mark.exact_products
def test_shared_weights_are_trained_ranked_and_saved(kg, tmp_path):
    def score(head, relation, tail, weights):
        return -jnp.square(head @ weights["mix"] + relation - tail).sum() / 4

    scorer = Scorer(score, weights=lambda key, dim: {"mix": jnp.eye(dim)}, name="mixed")
    jaxpoison.save_victim(tmp_path / "v.npz", fit(KEY, kg, scorer, Training(dim=16, epochs=8)))
    victim = jaxpoison.load_victim(tmp_path / "v.npz", scorer)
    assert np.abs(victim.weights["mix"] - np.eye(16)).max() > 0.02
    (head, relation, tail), (entities, relations) = kg.test[0], victim.embeddings
    by_hand = score(entities[head], relations.vector[relation], entities[tail], victim.weights)
    assert victim.score(kg.test[0]) == pytest.approx(float(by_hand), rel=1e-5)
    ranks = rank(victim, kg)
    assert ranks.hits(10) > 0.3
    np.testing.assert_array_equal(ranks.filtered, rank_by(victim.score, kg, kg.test).filtered)
    with pytest.raises(InputError, match="pass its Scorer"):
        jaxpoison.load_victim(tmp_path / "v.npz")


def test_a_callback_and_a_defence(kg, victims):
    targets, seen = kg.test[:3], []
    facts = [(head, relation, 0) for head, relation, _ in targets]
    poison = Additions.create(kg, kg.names(facts), targets, victims("transe"))
    assert poison.target.tolist() == [0, 1, 2]

    def by_degree(data, seed):
        seen.append(data)
        return lambda facts: data.degrees[facts[:, 0]]

    def perfect(data):
        return data.with_training(data.train[kg.in_training(data.train)])

    assert jaxpoison.evaluate(KEY, kg, poison, victim=by_degree).effects["score"].drop == -1
    defended = jaxpoison.evaluate(KEY, kg, poison, victim=by_degree, defence=perfect)
    assert defended.effects["score"].drop == 0 and not any(len(data.test) for data in seen)
    for options, cause in [
        ({"victim": lambda data, seed: lambda facts: [0.0]}, "one score for each"),
        ({"defence": lambda data: data.train}, "must return a KnowledgeGraph"),
        ({"clean": defended.clean}, "other data, targets, victims"),
    ]:
        with pytest.raises(InputError, match=cause):
            jaxpoison.evaluate(KEY, kg, poison, **options)
    with pytest.raises(InputError, match="holds the target"):
        Additions.create(kg, targets, targets, victims("transe"))


def test_a_victim_file_of_version_1_opens(kg, victims, tmp_path):
    victim = victims("transr")
    about = (
        '{"name": "transr", "training": {"dim": 32, "epochs": 32, "negatives": 64, '
        '"learning_rate": 0.8, "relation_rate": 0.8, "matrix_rate": 0.005, "penalty": 0.0003}, '
        '"slope": 2.0, "intercept": 1.0, "names_digest": "n", "facts_digest": "f"}'
    )
    entities, (vectors, matrices) = victim.embeddings
    tables = {"entities": entities, "relation_vectors": vectors, "relation_matrices": matrices}
    np.savez(tmp_path / "old.npz", format_version=1, about=about, **tables)
    old = jaxpoison.load_victim(tmp_path / "old.npz")
    expected = dataclasses.replace(victim, slope=2.0, intercept=1.0)
    np.testing.assert_array_equal(old.plausibility(kg.test), expected.plausibility(kg.test))
