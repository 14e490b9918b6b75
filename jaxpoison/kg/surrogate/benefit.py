"""DirectAdd's benefit: a fact's gain in score once the target's entity moves towards the goal."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.kg.models.scoring import Model, Relation


@functools.partial(jax.jit, static_argnums=0)
def scores_and_benefits(
    model: Model, ends: Array, shifts: Array, relation: Relation, directions: Array, others: Array
) -> tuple[Array, Array]:
    """Two `[ends, others]` arrays, under one relation."""
    points = jnp.concatenate([ends, ends + shifts])
    queries = jax.vmap(model.query, (0, None, 0))(points, relation, jnp.tile(directions, 2))
    before, after = jnp.split(model.compare_all(queries, relation.project(others)), 2)
    return before, after - before
