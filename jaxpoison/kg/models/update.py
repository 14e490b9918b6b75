"""The victims' loss, and Adagrad steps that cost only the rows that they touch."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxpoison._utils.rates import is_optimiser
from jaxpoison.kg.models.scoring import Embeddings, Model, Relation

MASKED = -1e9
ADAM = optax.scale_by_adam()


class Batches(NamedTuple):
    """Updates along the first axis. Each holds groups of facts that share their negatives."""

    facts: Array | np.ndarray  # [steps, groups, size, 3]
    weights: Array | np.ndarray  # [steps, groups, size]: 0 for padding
    negatives: Array | np.ndarray  # [steps, groups, negatives]: entities


class Rates(NamedTuple):
    """Each is a number, an Optax schedule or an Optax optimiser."""

    tables: Embeddings
    shared: Any
    scale: float = 1.0  # of those that are numbers


class TrainState(NamedTuple):
    tables: Embeddings
    # For each table: its rows' sums of mean squared gradients, or its Optax optimiser's state.
    accumulators: Embeddings
    shared: Any  # weights that all facts use, if the model has any; by default Adam trains those
    shared_state: optax.OptState
    updates: Array


@functools.partial(jax.jit, static_argnums=(0, 2))
def first_state(model: Model, key: Array, sizes: tuple[int, int, int], rates: Rates) -> TrainState:
    """`sizes` are the numbers of entities and relations, and an entity's length."""

    def first(table: Array, rate: Any) -> Any:
        return rate.init(table) if is_optimiser(rate) else jnp.full(len(table), 1e-8, "float32")

    tables = model.init(key, *sizes)
    shared = model.first_weights(jax.random.fold_in(key, 2), sizes[2])
    shared_state = (rates.shared if is_optimiser(rates.shared) else ADAM).init(shared)
    totals = jax.tree.map(first, tables, rates.tables)
    return TrainState(tables, totals, shared, shared_state, jnp.int32(0))


def softmax_loss(true: Array, negatives: Array) -> Array:
    """Cross-entropy of the `true` score, given the log-sum-exp of the `negatives`' scores."""
    return jax.nn.softplus(negatives - true)


def size_penalty(model: Model, rows: Array) -> Array:
    """Squared L2 for distances, and N3 for products."""
    return (jnp.square(rows) * (1 if model.by_distance else jnp.abs(rows))).sum(axis=-1)


def group_loss(model: Model, penalty: float, rows: Embeddings, ids: Array, weights: Array) -> Array:
    """Both sides' loss. `rows.entities` and `ids` run over heads, tails and negatives."""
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
    model: Model, state: TrainState, batches: Batches, steps: int, rates: Rates, penalty: float
) -> TrainState:
    """Make the first `steps` updates of `batches`."""

    def update(step: Array, state: TrainState) -> TrainState:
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

        def step_size(rate: Any) -> Any:
            return rate(state.updates) if callable(rate) else rates.scale * rate

        def move(table: Array, total: Any, i: Array, grad: Array, rate: Any) -> tuple[Array, Any]:
            i, shape = i.ravel(), (-1, *table.shape[1:])
            if is_optimiser(rate):
                dense = jnp.zeros_like(table).at[i].add(grad.reshape(shape))
                change, total = rate.update(dense, total, table)
                return table + change, total
            grad = grad.reshape(len(i), -1)
            total = total.at[i].add(jnp.square(grad).mean(axis=1))
            change = -(step_size(rate) * jax.lax.rsqrt(total[i]))[:, None] * grad
            return table.at[i].add(change.reshape(shape)), total

        moved = jax.tree.map(move, state.tables, state.accumulators, ids, grads, rates.tables)
        tables, totals = (jax.tree.map(lambda _, pair, n=n: pair[n], ids, moved) for n in (0, 1))
        rate = rates.shared
        optimiser, scale = (rate, 1) if is_optimiser(rate) else (ADAM, -step_size(rate))
        changes, shared_state = optimiser.update(shared_grads, state.shared_state, state.shared)
        shared = optax.tree.add_scale(state.shared, scale, changes)
        return TrainState(tables, totals, shared, shared_state, state.updates + 1)

    return jax.lax.fori_loop(0, steps, update, state)
