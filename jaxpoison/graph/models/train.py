"""Full-batch training of any `base.Model`, as one scan."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxpoison._utils.rates import Rate, is_optax, optimiser_of
from jaxpoison._utils.sharding import replicate, sharded_vmap
from jaxpoison.graph.models.task import Task

# Set by hand: `quick_logits` trains for a seventh of the epochs, at least 20, at 4 times the rate.
QUICK_SHARE, QUICK_RATE_FACTOR, FEWEST_EPOCHS = 7, 4, 20


def _train(init_key: Array, keys: Array, task: Task, model: Any, rate: Rate) -> tuple[Any, Any]:
    """One update for each of `keys`: the last weights, and those that validated best."""
    optimiser = optax.chain(optax.add_decayed_weights(model.weight_decay), optimiser_of(rate))

    def loss(params: Any, key: Array) -> tuple[Array, Any]:
        passes = model.labelled_passes(params, task, key)
        losses = optax.softmax_cross_entropy_with_integer_labels(passes.noisy.T, task.train_labels)
        return losses @ task.train_weights, passes

    def epoch(carry: tuple, key: Array) -> tuple[tuple, None]:
        params, optimiser_state, best, best_accuracy = carry
        grads, passes = jax.grad(loss, has_aux=True)(params, key)
        updates, optimiser_state = optimiser.update(grads, optimiser_state, params)
        after = optax.apply_updates(params, updates)
        after = {**after, **passes.state} if passes.state else after
        accuracy = (passes.clean.argmax(axis=0) == task.val_labels).mean()
        best = optax.tree.where(accuracy > best_accuracy, params, best)
        return (after, optimiser_state, best, jnp.maximum(accuracy, best_accuracy)), None

    first = model.init(init_key, task)
    carry = first, optimiser.init(first), first, jnp.float32(-1)
    (last, _, best, _), _ = jax.lax.scan(epoch, carry, keys)
    return last, best


@functools.partial(jax.jit, static_argnames="form")
def fit(form: Any, rates: dict[str, Any], task: Task, key: Array) -> Any:
    """Train from scratch and return the weights of the best validation epoch."""
    model = form.with_rates(rates)
    init_key, dropout_key = jax.random.split(key)
    # Each pass validates the weights that it starts from, so the last epoch needs one more.
    keys = jax.random.split(dropout_key, model.epochs + 1)
    return _train(init_key, keys, task, model, model.learning_rate)[1]


def fit_logits(keys: Array, task: Task, model: Any) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained model for each key."""
    return _fit_logits(model.form, model.rates, model.checked(task), keys)


@functools.partial(jax.jit, static_argnames="form")
def _fit_logits(form: Any, rates: dict[str, Any], task: Task, keys: Array) -> Array:
    def trained(rates: dict[str, Any], task: Task, key: Array) -> Array:
        return form.with_rates(rates).logits(fit(form, rates, task, key), task)

    return replicate(sharded_vmap(trained, rates, task)(keys))


def quick_logits(task: Task, model: Any) -> Array:
    """Scores after a short, fast training that is a smooth function of the graph.

    It has one key and no choice of epoch, so chance plays no part in how two graphs compare.
    """
    key, rate = jax.random.key(0), model.learning_rate
    epochs = max(model.epochs // QUICK_SHARE, min(model.epochs, FEWEST_EPOCHS))
    if is_optax(rate):
        faster = optax.chain(optimiser_of(rate), optax.scale(QUICK_RATE_FACTOR))
    else:
        faster = QUICK_RATE_FACTOR * rate
    last, _ = _train(key, jax.random.split(key, epochs), task, model, faster)
    return model.logits(last, task)
