"""The victims' loss, and Adagrad steps that cost only the rows that they touch."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxpoison.kg.models.scoring import Embeddings, Model, Relation

MASKED = -1e9
SHARED_OPTIMISER = optax.scale_by_adam()


class Batches(NamedTuple):
    """Updates along the first axis. Each holds groups of facts that share their rivals."""

    facts: Array | np.ndarray  # [steps, groups, size, 3]
    weights: Array | np.ndarray  # [steps, groups, size]: 0 for padding
    negatives: Array | np.ndarray  # [steps, groups, negatives]: entities


class Adagrad(NamedTuple):
    tables: Embeddings
    squares: Embeddings  # for each row, the sum of its mean squared gradients
    shared: Any  # weights that all facts use, if the model has any; Adam trains those
    moments: optax.OptState

    @classmethod
    def of(cls, tables: Embeddings, shared: Any = None) -> "Adagrad":
        squares = jax.tree.map(lambda table: jnp.full(len(table), 1e-8, jnp.float32), tables)
        return cls(tables, squares, shared, SHARED_OPTIMISER.init(shared))


def softmax_loss(true: Array, negatives: Array) -> Array:
    """Cross-entropy of the `true` score, where `rivals` is the log-sum-exp of the other scores."""
    return jax.nn.softplus(negatives - true)


def size_penalty(model: Model, rows: Array) -> Array:
    """Squared L2 for distances, and N3 for products."""
    return (jnp.square(rows) * (1 if model.by_distance else jnp.abs(rows))).sum(axis=-1)


def group_loss(model: Model, penalty: float, rows: Embeddings, ids: Array, weights: Array) -> Array:
    """Both sides' loss. `rows.entities` and `ids` run over the heads, the tails and the rivals."""
    size, relations = len(weights), rows.relations
    projected = relations.project(rows.entities)
    heads, tails, negatives = jnp.split(projected, [size, 2 * size])
    move = jax.vmap(model.move, (0, 0, None))
    vectors = jnp.broadcast_to(relations.vector, (size, relations.vector.shape[-1]))
    forwards, backwards = move(heads, vectors, 1.0), move(tails, vectors, -1.0)
    scores = model.compare_all(jnp.concatenate([forwards, backwards]), negatives)
    answers = jnp.roll(ids[: 2 * size], size)
    scores = jnp.where(answers[:, None] == ids[None, 2 * size :], MASKED, scores)
    true = jnp.tile(model.compare(forwards, tails), 2)
    losses = softmax_loss(true, jax.nn.logsumexp(scores, axis=1))
    losses += penalty * size_penalty(model, rows.entities[: 2 * size])
    return (jnp.tile(weights, 2) * losses).sum()


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def descend(
    model: Model,
    state: Adagrad,
    batches: Batches,
    steps: int,
    rates: Embeddings,
    shared_rate: float,
    rate_scale: float,
    penalty: float,
) -> Adagrad:
    """Make the first `steps` updates of `batches`, at `pace` times each table's learning rate."""

    def update(step: Array, state: Adagrad) -> Adagrad:
        facts, weights, negatives = (jnp.asarray(part)[step] for part in batches)
        entities = jnp.hstack([facts[..., 0], facts[..., 2], negatives])
        # A model that projects gets groups of one relation, and so one matrix a group.
        relations = facts[:, :1, 1] if model.projects else facts[..., 1]
        ids = Embeddings(entities, Relation(relations, facts[:, 0, 1] if model.projects else None))
        rows = jax.tree.map(lambda table, ids: table[ids], state.tables, ids)

        def loss(rows: Embeddings, shared: Any) -> Array:
            of_group = functools.partial(group_loss, model.with_weights(shared), penalty)
            return jax.vmap(of_group)(rows, entities, weights).sum()

        grads, shared_grads = jax.grad(loss, (0, 1))(rows, state.shared)
        changes, moments = SHARED_OPTIMISER.update(shared_grads, state.moments)
        shared = optax.tree.add_scale(state.shared, -rate_scale * shared_rate, changes)
        ids = jax.tree.map(jnp.ravel, ids)
        grads = jax.tree.map(lambda g, i: g.reshape(len(i), -1), grads, ids)
        squares = jax.tree.map(
            lambda total, i, g: total.at[i].add(jnp.square(g).mean(axis=1)),
            state.squares,
            ids,
            grads,
        )

        def move(table: Array, total: Array, i: Array, grad: Array, rate: Array) -> Array:
            change = -(rate_scale * rate * jax.lax.rsqrt(total[i]))[:, None] * grad
            return table.at[i].add(change.reshape(-1, *table.shape[1:]))

        tables = jax.tree.map(move, state.tables, squares, ids, grads, rates)
        return Adagrad(tables, squares, shared, moments)

    return jax.lax.fori_loop(0, steps, update, state)
