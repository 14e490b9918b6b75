"""CRIAGE's inverter: from a query vector back to the entity and relation that would make it."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.scoring import Embeddings, Model

STEPS, BATCH, LEARNING_RATE = 1000, 256, 3e-3  # set by hand; the tests check what it recovers


class Inverter(nn.Module):
    """One ReLU layer under two linear heads.

    The entity head scores against the victim's frozen embeddings rather than a table of its own,
    so that a step costs the batch and not the whole entity set.
    """

    directed_relations: int

    @nn.compact
    def __call__(self, queries: Array, entities: Array) -> tuple[Array, Array]:
        dim = queries.shape[1]
        hidden = nn.relu(nn.Dense(2 * dim)(nn.LayerNorm()(queries)))
        units = entities / (jnp.linalg.norm(entities, axis=1, keepdims=True) + 1e-6)
        return nn.Dense(dim)(hidden) @ units.T, nn.Dense(self.directed_relations)(hidden)


def queries_of(model: Model, tables: Embeddings, links: Links) -> Array:
    relations = tables.relations.take(links.relation)
    return jax.vmap(model.query)(tables.entities[links.anchor], relations, links.direction)


def train_inverter(key: Array, model: Model, tables: Embeddings, links: Links) -> Any:
    """Parameters that recover the anchor and directed relation of the training `links`."""
    picks = host_rng(key).integers(len(links.anchor), size=(STEPS, BATCH))
    return _train(key, model, tables, Links(*(np.asarray(column)[picks] for column in links)))


@functools.partial(jax.jit, static_argnums=1)
def _train(key: Array, model: Model, tables: Embeddings, batches: Links) -> Any:
    relations = len(tables.relations.vector)
    inverter = Inverter(2 * relations)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))

    def loss(params: Any, links: Links) -> Array:
        queries = queries_of(model, tables, links)
        logits: Any = inverter.apply(params, queries, tables.entities[links.anchor])
        labels = (jnp.arange(BATCH), links.directed_relation(relations))
        entity, directed_relation = map(
            optax.softmax_cross_entropy_with_integer_labels, logits, labels
        )
        return (entity + directed_relation).mean()

    def step(carry: tuple[Any, Any], links: Links) -> tuple[tuple[Any, Any], None]:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params, links), state)
        return (optax.apply_updates(params, updates), state), None

    params = inverter.init(key, tables.entities[:1], tables.entities[:1])
    return jax.lax.scan(step, (params, optimiser.init(params)), batches)[0][0]


@functools.partial(jax.jit, static_argnums=(3, 4))
def decode(
    params: Any, tables: Embeddings, queries: Array, entities: int, directed_relations: int
) -> tuple[Array, Array]:
    """For each query, the likeliest few entities and directed relations."""
    logits: Any = Inverter(2 * len(tables.relations.vector)).apply(params, queries, tables.entities)
    return jax.lax.top_k(logits[0], entities)[1], jax.lax.top_k(logits[1], directed_relations)[1]
