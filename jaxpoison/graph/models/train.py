"""Full-batch training of any `base.Model`, as one scan."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxpoison._utils.rates import is_optax, optimiser_of
from jaxpoison._utils.sharding import replicate, sharded_vmap
from jaxpoison.graph.models.task import Task

# Set by hand: `quick_logits` trains for a seventh of the epochs, at least 20, at 4 times the rate.
QUICK_SHARE, QUICK_RATE_FACTOR, FEWEST_EPOCHS = 7, 4, 20


class _TrainState(NamedTuple):
    """Weights under way, with the optimiser's state."""

    params: Any
    optimiser_state: optax.OptState


def _optimiser(model: Any) -> optax.GradientTransformation:
    decay = optax.add_decayed_weights(model.weight_decay)
    return optax.chain(decay, optimiser_of(model.learning_rate))


def _begin(key: Array, task: Task, model: Any) -> _TrainState:
    params = model.init(key, task)
    return _TrainState(params, _optimiser(model).init(params))


def _epoch(key: Array, task: Task, model: Any, now: _TrainState) -> tuple[_TrainState, Array]:
    """One update, and the validation scores that the weights gave before it."""

    def loss(params: Any) -> tuple[Array, Any]:
        passes = model.labelled_passes(params, task, key)
        losses = optax.softmax_cross_entropy_with_integer_labels(passes.noisy.T, task.train_labels)
        return losses @ task.train_weights, passes

    grads, passes = jax.grad(loss, has_aux=True)(now.params)
    updates, optimiser_state = _optimiser(model).update(grads, now.optimiser_state, now.params)
    params = optax.apply_updates(now.params, updates)
    return _TrainState(
        {**params, **passes.state} if passes.state else params, optimiser_state
    ), passes.clean


def fit(key: Array, task: Task, model: Any) -> Any:
    """Train from scratch and return the weights of the best validation epoch."""
    return _fit(model.form, model.rates, model.checked(task), key)


@functools.partial(jax.jit, static_argnames="form")
def _fit(form: Any, rates: dict[str, Any], task: Task, key: Array) -> Any:
    model = form.with_rates(rates)

    def step(carry: tuple, key: Array) -> tuple[tuple, None]:
        now, best, best_accuracy = carry
        after, scores = _epoch(key, task, model, now)
        accuracy = (scores.argmax(axis=0) == task.val_labels).mean()
        best = optax.tree.where(accuracy > best_accuracy, now.params, best)
        return (after, best, jnp.maximum(accuracy, best_accuracy)), None

    init_key, dropout_key = jax.random.split(key)
    first = _begin(init_key, task, model)
    # Each pass validates the weights that it starts from, so the last epoch needs one more.
    keys = jax.random.split(dropout_key, model.epochs + 1)
    return jax.lax.scan(step, (first, first.params, jnp.float32(-1)), keys)[0][1]


def fit_logits(keys: Array, task: Task, model: Any) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained model for each key."""
    return _fit_logits(model.form, model.rates, model.checked(task), keys)


@functools.partial(jax.jit, static_argnames="form")
def _fit_logits(form: Any, rates: dict[str, Any], task: Task, keys: Array) -> Array:
    def trained(rates: dict[str, Any], task: Task, key: Array) -> Array:
        return form.with_rates(rates).logits(_fit(form, rates, task, key), task)

    return replicate(sharded_vmap(trained, rates, task)(keys))


def quick_logits(task: Task, model: Any) -> Array:
    """Scores after a short, fast training that is a smooth function of the graph.

    It has one key and no choice of epoch, so chance plays no part in how two graphs compare.
    """
    key, rate = jax.random.key(0), model.learning_rate
    epochs = max(model.epochs // QUICK_SHARE, min(model.epochs, FEWEST_EPOCHS))
    faster = (
        optax.chain(optimiser_of(rate), optax.scale(QUICK_RATE_FACTOR))
        if is_optax(rate)
        else QUICK_RATE_FACTOR * rate
    )
    quick = dataclasses.replace(model, learning_rate=faster)
    last, _ = jax.lax.scan(
        lambda now, key: (_epoch(key, task, quick, now)[0], None),
        _begin(key, task, quick),
        jax.random.split(key, epochs),
    )
    return model.logits(last.params, task)
