"""What every node classifier shares: pure `init`, `fit` and `apply` on a `Task`."""

import copy
import dataclasses
import math
from typing import Any, ClassVar, NamedTuple, Self, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison._utils.rates import Rate, is_optax, require_rates
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import Scaling
from jaxpoison.graph.models import train
from jaxpoison.graph.models.task import Task


class Passes(NamedTuple):
    """`[classes, nodes]` scores in training and in evaluation."""

    noisy: Array
    clean: Array
    state: Any = None  # entries of the parameters that the model itself replaces


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """A classifier that trains on the device. Subclasses are hashable, as `jit` requires.

    The defaults are those of the standard GCN (Kipf and Welling, 2017).

    Attributes:
        learning_rate: Adam's rate, an Optax schedule of it over the epochs, or an Optax optimiser.
        weight_decay: the L2 penalty, which is added to the gradient before any optimiser sees it.
        epochs: full-batch updates. The weights of the best validation epoch are kept.
    """

    # Whether it sees the edges that a search logs, or only those of the graph behind its task.
    reads_edits: ClassVar[bool] = True
    # Whether the padding of `padding.padded` leaves its scores as they are.
    ignores_padding: ClassVar[bool] = True

    learning_rate: Rate = 0.01
    weight_decay: float = 5e-4
    epochs: int = 200

    def __post_init__(self) -> None:
        require(self.epochs >= 1, f"epochs must be at least 1, not {self.epochs}")
        require_rates(self, "learning_rate")
        require(self.weight_decay >= 0, "weight_decay must not be negative")

    def task(self, graph: Graph, scaling: Scaling | None = None) -> Task:
        """Put a graph on the device, in the form that this model reads. It runs on the host.

        Args:
            graph: the graph. Its test labels are left out.
            scaling: how to rescale the features; by default, as this graph's own call for.

        Returns:
            The task that `init`, `fit` and `apply` take.
        """
        return Task.of(graph, scaling)

    def init(self, key: Array, task: Task) -> Any:
        """Draw fresh weights. It is pure.

        Args:
            key: a random key.
            task: from `task`.

        Returns:
            The weights, as a pytree.
        """
        raise NotImplementedError

    def fit(self, key: Array, task: Task) -> Any:
        """Train from scratch. It is pure: one jitted scan, which vmaps over keys.

        Args:
            key: a random key, for the first weights and for dropout.
            task: from `task`.

        Returns:
            The weights of the best validation epoch.
        """
        return train.fit(self.form, self.rates, self.checked(task), key)

    def apply(self, params: Any, task: Task) -> Array:
        """Score every node, without dropout. It is pure.

        Args:
            params: from `init` or `fit`.
            task: from `task`.

        Returns:
            `[nodes, classes]` logits, in the order of `Graph.classes`.
        """
        return self.logits(params, self.checked(task)).T

    def checked(self, task: Task) -> Task:
        """Check a task before use.

        Args:
            task: from the `task` of any model.

        Returns:
            The task, without products that were precomputed for another kind of model.
        """
        require(isinstance(task, Task), f"give model.task(graph), not a {type(task).__name__}")
        is_own = task.shortcuts is None or task.shortcuts.model == type(self).__name__
        return task if is_own else task.replace(shortcuts=None)

    def passes(self, params: Any, task: Task, key: Array) -> Passes:
        """Run the model with and without dropout. Subclasses define it.

        Args:
            params: the weights.
            task: from `task`.
            key: a random key for dropout.

        Returns:
            Both `[classes, nodes]` scores.
        """
        raise NotImplementedError

    def labelled_passes(self, params: Any, task: Task, key: Array) -> Passes:
        """Run `passes` for the nodes that an epoch reads.

        Args:
            params: the weights.
            task: from `task`.
            key: a random key for dropout.

        Returns:
            `noisy` scores at the training nodes, and `clean` ones at the validation nodes.
        """
        if self.checked(task).shortcuts is not None:
            return self._shortcut_passes(params, task, key)
        noisy, clean, state = self.passes(params, task, key)
        return Passes(noisy[:, task.idx_train], clean[:, task.idx_val], state)

    def _shortcut_passes(self, params: Any, task: Task, key: Array) -> Passes:
        """`labelled_passes`, for a model whose `task` makes shortcuts."""
        raise NotImplementedError

    def logits(self, params: Any, task: Task) -> Array:
        """`apply`, in the layout that the package computes in.

        Args:
            params: the weights.
            task: from `task`.

        Returns:
            `[classes, nodes]` logits.
        """
        # XLA drops the training pass, which nothing reads.
        return self.passes(params, task, jax.random.key(0)).clean

    def numbers(self, graph: Graph) -> int:
        """Estimate the memory of one training.

        Args:
            graph: the graph to train on.

        Returns:
            About how many numbers it holds at once.
        """
        raise NotImplementedError

    @property
    def rates(self) -> dict[str, float]:
        """The settings that are traced, so that another value compiles nothing."""
        names = (field.name for field in dataclasses.fields(self) if field.type in (float, Rate))
        return {k: float(v) for k in names if not is_optax(v := getattr(self, k))}

    @property
    def form(self) -> Self:
        """The model without its `rates`: the part that `jit` treats as static."""
        return self.with_rates(dict.fromkeys(self.rates))

    def with_rates(self, rates: dict[str, Any]) -> Self:
        """Copy the model without checks, so that rates may be tracers.

        Args:
            rates: new values for some of `rates`.

        Returns:
            The copy.
        """
        # Not `replace`, whose checks cannot take tracers.
        twin = copy.copy(self)
        vars(twin).update(rates)
        return twin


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
    """A linear layer's first weights, as PyTorch draws them."""
    return _uniform(key, shape, inputs**-0.5)


def glorot(key: Array, shape: tuple[int, int]) -> Array:
    """A layer's first weights, as Kipf and Welling draw them."""
    return _uniform(key, shape, 1) * jnp.sqrt(3 * jnp.float32(2 / sum(shape)))


def _uniform(key: Array, shape: tuple[int, ...], limit: float) -> Array:
    # Drawn flat: the same numbers, but a CPU takes seconds to compile a draw of long rows.
    return jax.random.uniform(key, (math.prod(shape),), jnp.float32, -limit, limit).reshape(shape)
