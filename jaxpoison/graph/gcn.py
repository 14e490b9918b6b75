"""The two-layer GCN of Eq. 5 as pure functions, and its whole training as one scan."""

import dataclasses
import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.propagation import Adjacency, Edits
from jaxpoison.graph.sparse import Matrix, to_device


@dataclasses.dataclass(frozen=True)
class Config:
    """How a GCN is trained. The defaults are the standard victim."""

    hidden: int = 16
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 200

    def __post_init__(self) -> None:
        require(self.hidden >= 1 and self.epochs >= 1, "hidden and epochs must be at least 1")
        require(0 <= self.dropout < 1, f"dropout must be in [0, 1), not {self.dropout}")
        require(self.learning_rate > 0, "learning_rate must be positive")
        require(self.weight_decay >= 0, "weight_decay must not be negative")


class Params(NamedTuple):
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


class Task(struct.PyTreeNode):
    """What training may see of a graph, on the device. It holds no test label.

    Labels are positions in `Graph.classes`.
    """

    adjacency: Adjacency
    edits: Edits
    features: Matrix  # [features, nodes]
    idx_train: Array
    train_labels: Array
    idx_val: Array
    val_labels: Array
    num_classes: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, graph: Graph) -> Self:
        adjacency, classes = Adjacency.of(graph.adjacency()), graph.classes
        return cls(
            adjacency=adjacency,
            edits=adjacency.edits(),
            features=to_device(graph.features.to_scipy().T),
            idx_train=jnp.asarray(graph.idx_train),
            train_labels=jnp.asarray(np.searchsorted(classes, graph.labels[graph.idx_train])),
            idx_val=jnp.asarray(graph.idx_val),
            val_labels=jnp.asarray(np.searchsorted(classes, graph.labels[graph.idx_val])),
            num_classes=len(classes),
        )

    def propagate(self, values: Array) -> Array:
        return self.adjacency.propagate(self.edits, values)


def init(key: Array, task: Task, hidden: int) -> Params:
    """Glorot weights and zero biases."""
    first, second = jax.random.split(key)
    glorot = jax.nn.initializers.glorot_uniform()
    return Params(
        glorot(first, (hidden, task.features.shape[0]), jnp.float32),
        jnp.zeros(hidden, jnp.float32),
        glorot(second, (task.num_classes, hidden), jnp.float32),
        jnp.zeros(task.num_classes, jnp.float32),
    )


def _hidden_layer(params: Params, task: Task) -> Array:
    mixed = task.propagate(params.hidden_weights @ task.features)
    return jax.nn.relu(mixed + params.hidden_bias[:, None])


def _output_layer(params: Params, task: Task, hidden: Array) -> Array:
    return task.propagate(params.output_weights @ hidden) + params.output_bias[:, None]


def logits(params: Params, task: Task) -> Array:
    """`[classes, nodes]` scores, without dropout."""
    return _output_layer(params, task, _hidden_layer(params, task))


def _dropout(key: Array, values: Array, rate: float) -> Array:
    """Dropout at `rate` rounded down to 1/256: a random byte a unit, a quarter of the hashing."""
    threshold = int(rate * 256)
    words = jax.random.bits(key, (-(-values.size // 4),), jnp.uint32)
    noise = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: values.size]
    return jnp.where(noise.reshape(values.shape) >= threshold, values / (1 - threshold / 256), 0)


@functools.partial(jax.jit, static_argnames="cfg")
def fit(key: Array, task: Task, cfg: Config = Config()) -> Params:
    """Train from scratch and return the weights of the best validation epoch."""
    optimiser = optax.chain(
        optax.add_decayed_weights(cfg.weight_decay), optax.adam(cfg.learning_rate)
    )

    def loss_and_accuracy(params: Params, key: Array) -> tuple[Array, Array]:
        # Dropout comes after the costly first layer, so validation shares that layer.
        hidden = _hidden_layer(params, task)
        noisy = _output_layer(params, task, _dropout(key, hidden, cfg.dropout))[:, task.idx_train]
        loss = optax.softmax_cross_entropy_with_integer_labels(noisy.T, task.train_labels).mean()
        predicted = _output_layer(params, task, hidden)[:, task.idx_val].argmax(axis=0)
        return loss, (predicted == task.val_labels).mean()

    def epoch(carry: tuple, key: Array) -> tuple[tuple, None]:
        params, optimiser_state, best, best_accuracy = carry
        grads, accuracy = jax.grad(loss_and_accuracy, has_aux=True)(params, key)
        best = optax.tree.where(accuracy > best_accuracy, params, best)
        updates, optimiser_state = optimiser.update(grads, optimiser_state, params)
        params = optax.apply_updates(params, updates)
        return (params, optimiser_state, best, jnp.maximum(accuracy, best_accuracy)), None

    init_key, dropout_key = jax.random.split(key)
    params = init(init_key, task, cfg.hidden)
    start = params, optimiser.init(params), params, jnp.float32(-1)
    # Each pass validates the weights that it starts from, so the last epoch needs one more.
    (_, _, best, _), _ = jax.lax.scan(epoch, start, jax.random.split(dropout_key, cfg.epochs + 1))
    return best


@functools.partial(jax.jit, static_argnames="cfg")
def fit_logits(keys: Array, task: Task, cfg: Config = Config()) -> Array:
    """`[seeds, classes, nodes]` scores of one freshly trained GCN for each key."""
    return jax.vmap(lambda key: logits(fit(key, task, cfg), task))(keys)
