import jax
import numpy as np
import pytest

from jaxpoison.kg import MODELS, AttackConfig, fit
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle
from jaxpoison.rata.pools import neighbourhoods

refit = jax.jit(jax.vmap(Oracle.score, (None, 0, 0)))


@pytest.mark.parametrize("model", MODELS)
def test_the_poison_that_it_expects_to_hurt_more_does(kg, victims, model):
    rng, victim, count = np.random.default_rng(0), victims(model), len(kg.relations)
    # Targets about people, so that few share an entity.
    targets = kg.test[np.argsort(kg.degrees[kg.test[:, ::2]].max(axis=1), kind="stable")[:20]]
    cfg = AttackConfig(model=model, targets=targets)
    context = AttackContext.of(jax.random.key(0), kg, cfg, victim, False)
    own, oracle = neighbourhoods(rng, context), Oracle.of(rng, victim, kg)
    # 60 random poisons of three facts for each target.
    draws = rng.integers((2, 2 * count, len(kg.entities)), size=(60, 20, 3, 3)).transpose(
        0, 3, 1, 2
    )
    predicted = []
    for draw in draws:
        added = (*draw, np.ones((20, 3), "f"))
        predicted.append(
            refit(oracle, targets, LocalFacts(*map(np.hstack, zip(own, added, strict=True))))
        )

    def retrained(picks):
        side, directed_relation, partner = draws[picks, :, np.arange(20)].swapaxes(0, 1)
        links = Links.along(
            np.take_along_axis(context.anchors, side, 1), directed_relation, partner, count
        )
        data, keys = (
            kg.with_facts(links.facts().reshape(-1, 3)),
            jax.random.split(jax.random.key(1), 4),
        )
        return np.mean([fit(key, data, model, victim.training).score(targets) for key in keys], 0)

    worst, mildest = retrained(np.argmin(predicted, 0)), retrained(np.argmax(predicted, 0))
    assert (worst < mildest).mean() >= 0.75


def test_a_sample_of_a_hubs_facts_stands_for_them_all(kg, victims):
    context = AttackContext.of(
        jax.random.key(0), kg, AttackConfig(targets=kg.test), victims("transe"), False
    )
    local_facts = neighbourhoods(np.random.default_rng(0), context)
    counts = [np.isin(kg.train[:, ::2], ends).any(axis=1).sum() for ends in context.anchors]
    assert max(counts) > local_facts.weight.shape[1]
    np.testing.assert_allclose(local_facts.weight.sum(axis=1), counts, rtol=1e-5)
