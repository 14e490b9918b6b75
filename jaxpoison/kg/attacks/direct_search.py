"""DirectAdd's search. Its risk is also the yardstick for budgets that are percentages."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.context import DIRECT_ADD, AttackContext
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.scoring import Embeddings, Model
from jaxpoison.kg.surrogate.benefit import scores_and_benefits

FEWEST_SAMPLED = 256  # so that a small graph is searched whole
TARGETS_AT_ONCE = 100
# Winners beyond the number wanted, since some turn out to be training facts.
SPARE = 8


def direct_facts(context: AttackContext) -> list[np.ndarray]:
    """For each target (h, r, t), the most beneficial facts of the forms (h, ?, ?) and (?, ?, t)."""
    kg, cfg, victim = context.kg, context.cfg, context.victim
    count = len(kg.entities)
    size = min(max(math.ceil(cfg.sample_share * count), FEWEST_SAMPLED), count)
    rng = host_rng(context.stream(DIRECT_ADD))
    order, starts = rng.permutation(count), rng.integers(count, size=len(kg.relations))
    kept, chosen = min(cfg.facts + SPARE, size), []
    for first in range(0, len(context.targets), TARGETS_AT_ONCE):
        some = slice(first, first + TARGETS_AT_ONCE)
        anchors, shifts = context.anchors[some], context.gain_directions[some]
        found = _best(victim.model, size, kept, victim.embeddings, anchors, shifts, order, starts)
        for pair, benefits, partners in zip(anchors, *jax.device_get(found), strict=True):
            best = np.argsort(-benefits.ravel(), kind="stable")[: SPARE * kept]
            side, relation, _ = place = np.unravel_index(best, benefits.shape)
            facts = Links(pair[side], relation, 1 - 2 * side, partners[place]).facts()
            chosen.append(context.first_legal(facts))
    return chosen


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _best(
    model: Model,
    size: int,
    kept: int,
    tables: Embeddings,
    anchors: Array,
    shifts: Array,
    order: Array,
    starts: Array,
) -> tuple[Array, Array]:
    """`[targets, 2, relations, kept]` benefits and partners, from `size` entities a relation."""
    points, directions = (
        tables.entities[anchors.ravel()],
        jnp.tile(jnp.array([1.0, -1.0]), len(anchors)),
    )

    def under(relation: Array) -> tuple[Array, Array]:
        sample = order[(starts[relation] + jnp.arange(size)) % len(order)]
        _, benefits = scores_and_benefits(
            model,
            points,
            shifts.reshape(points.shape),
            tables.relations.take(relation),
            directions,
            tables.entities[sample],
        )
        values, places = jax.lax.top_k(benefits, kept)
        return values, sample[places]

    found = jax.lax.map(under, jnp.arange(len(starts)))
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(*anchors.shape, -1, kept), found)
