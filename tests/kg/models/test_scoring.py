import jax
import numpy as np
import pytest

from jaxpoison.kg import MODELS
from jaxpoison.kg.models.scoring import Relation

pytestmark = pytest.mark.exact_products


def as_complex(row):
    real, imaginary = np.split(row, 2)
    return real + 1j * imaginary


FORMULAS = {
    "transe": lambda h, r, m, t: -np.linalg.norm(h + r - t),
    "transr": lambda h, r, m, t: -np.linalg.norm(h @ m + r - t @ m),
    "distmult": lambda h, r, m, t: (h * r * t).sum(),
    "complex": lambda h, r, m, t: (as_complex(h) * as_complex(r) * as_complex(t).conj()).sum().real,
    "rotate": lambda h, r, m, t: -np.linalg.norm(as_complex(h) * np.exp(1j * r) - as_complex(t)),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_form_gives_the_published_formula(name):
    model, rng = MODELS[name], np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), 5, 1, 8))
    entities, relations = jax.tree.map(lambda x: rng.normal(size=x.shape).astype("f"), shapes)
    relation, head = Relation.take(relations, 0), entities[0]
    expected = [FORMULAS[name](head, *relation, tail) for tail in entities]

    @jax.jit
    def forms(head, relation, entities):
        forwards = jax.vmap(lambda tail: model.score(head, relation, tail))(entities)
        backwards = jax.vmap(lambda tail: model.score(tail, relation, head, -1.0))(entities)
        query = model.query(head, relation, 1.0)
        return forwards, backwards, model.compare_all(query[None], relation.project(entities))[0]

    for scores in forms(head, relation, entities):
        np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)
