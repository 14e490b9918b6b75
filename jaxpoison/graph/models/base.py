"""Full-batch training of any JAX node classifier, as one scan."""

import copy
import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison._utils.sharding import replicate, sharded_vmap
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models.task import Task

QUICK_SHARE, QUICK_RATE_FACTOR, FEWEST_EPOCHS = 7, 4, 20


class Passes(NamedTuple):
    """`[classes, nodes]` scores in training and in evaluation."""

    noisy: Array
    clean: Array
    state: Any = None  # entries of the parameters that the model itself replaces


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """A classifier that trains on the device. Subclasses are hashable, as `jit` requires."""

    # Whether it sees the edges that a search logs, or only those of the graph behind its task.
    reads_edits: ClassVar[bool] = True
    # Whether the padding of `padding.padded` leaves its scores as they are.
    ignores_padding: ClassVar[bool] = True

    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 200

    def __post_init__(self) -> None:
        require(self.epochs >= 1, f"epochs must be at least 1, not {self.epochs}")
        require(self.learning_rate > 0, "learning_rate must be positive")
        require(self.weight_decay >= 0, "weight_decay must not be negative")

    def task(self, graph: Graph) -> Task:
        return Task.of(graph)

    def first_params(self, key: Array, task: Task) -> Any:
        raise NotImplementedError

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        raise NotImplementedError

    def labelled_passes(self, params: Any, task: Task, key: Array) -> Passes:
        """What an epoch reads: `noisy` at the training nodes, `clean` at the validation ones."""
        noisy, clean, state = self.passes(params, task, key)
        return Passes(noisy[:, task.idx_train], clean[:, task.idx_val], state)

    def logits(self, params: Any, task: Task) -> Array:
        # XLA drops the training pass, which nothing reads.
        return self.passes(params, task, jax.random.key(0)).clean

    def numbers(self, graph: Graph) -> int:
        """About how many numbers one training holds at once."""
        raise NotImplementedError

    @property
    def rates(self) -> dict[str, float]:
        """The settings that are traced, so that another value compiles nothing."""
        names = (field.name for field in dataclasses.fields(self) if field.type is float)
        return {name: float(getattr(self, name)) for name in names}

    @property
    def form(self) -> Self:
        """All but the rates."""
        return self.with_rates(dict.fromkeys(self.rates))

    def with_rates(self, rates: dict[str, Any]) -> Self:
        # Not `replace`, whose checks cannot take tracers.
        twin = copy.copy(self)
        vars(twin).update(rates)
        return twin


class _Descent(NamedTuple):
    """Weights under way, with Adam's moments."""

    params: Any
    moments: optax.OptState


def _optimiser(model: Model) -> optax.GradientTransformation:
    decay = optax.add_decayed_weights(model.weight_decay)
    return optax.chain(decay, optax.adam(model.learning_rate))


def _begin(key: Array, task: Task, model: Model) -> _Descent:
    params = model.first_params(key, task)
    return _Descent(params, _optimiser(model).init(params))


def _epoch(key: Array, task: Task, model: Model, now: _Descent) -> tuple[_Descent, Array]:
    """One update, and the validation scores that the weights gave before it."""

    def loss(params: Any) -> tuple[Array, Passes]:
        passes = model.labelled_passes(params, task, key)
        losses = optax.softmax_cross_entropy_with_integer_labels(passes.noisy.T, task.train_labels)
        return losses @ task.train_weights, passes

    grads, passes = jax.grad(loss, has_aux=True)(now.params)
    updates, moments = _optimiser(model).update(grads, now.moments, now.params)
    params = optax.apply_updates(now.params, updates)
    return _Descent({**params, **passes.state} if passes.state else params, moments), passes.clean


def fit(key: Array, task: Task, model: Model) -> Any:
    """Train from scratch and return the weights of the best validation epoch."""
    return _fit(model.form, model.rates, task, key)


@functools.partial(jax.jit, static_argnames="form")
def _fit(form: Model, rates: dict[str, Any], task: Task, key: Array) -> Any:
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


def fit_logits(keys: Array, task: Task, model: Model) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained model for each key."""
    return _fit_logits(model.form, model.rates, task, keys)


@functools.partial(jax.jit, static_argnames="form")
def _fit_logits(form: Model, rates: dict[str, Any], task: Task, keys: Array) -> Array:
    def trained(rates: dict[str, Any], task: Task, key: Array) -> Array:
        return form.with_rates(rates).logits(_fit(form, rates, task, key), task)

    return replicate(sharded_vmap(trained, rates, task)(keys))


def quick_logits(task: Task, model: Model) -> Array:
    """Scores after a short, fast training that is a smooth function of the graph.

    It has one key and no choice of epoch, so chance plays no part in how two graphs compare.
    """
    key, epochs = (
        jax.random.key(0),
        max(model.epochs // QUICK_SHARE, min(model.epochs, FEWEST_EPOCHS)),
    )
    brisk = dataclasses.replace(model, learning_rate=QUICK_RATE_FACTOR * model.learning_rate)
    last, _ = jax.lax.scan(
        lambda now, key: (_epoch(key, task, brisk, now)[0], None),
        _begin(key, task, brisk),
        jax.random.split(key, epochs),
    )
    return model.logits(last.params, task)


def trains_in_search(model: Any) -> TypeGuard[Model]:
    return isinstance(model, Model) and model.reads_edits


def dropout(key: Array, values: Array, rate: float) -> Array:
    """Dropout at `rate` rounded down to 1/256: a random byte a unit, a quarter of the hashing."""
    threshold = jnp.floor(rate * 256)
    words = jax.random.bits(key, (-(-values.size // 4),), np.uint32)
    noise = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: values.size]
    kept = noise.reshape(values.shape) >= threshold.astype(jnp.uint8)
    return jnp.where(kept, values * (256 / (256 - threshold)), 0)


def uniform(key: Array, shape: tuple[int, ...], inputs: int) -> Array:
    """A linear layer's usual first values."""
    return jax.random.uniform(key, shape, jnp.float32, -(inputs**-0.5), inputs**-0.5)
