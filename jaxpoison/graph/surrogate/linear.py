"""The fast surrogate: softmax regression on twice-propagated features, the GCN without its ReLU.

One new edge moves the optimum only a little, so a refit starts from the last step's weights and
runs a few preconditioned conjugate gradient iterations. All episodes share the features, the clean
graph and the preconditioner, so a batch costs one wide sparse product for each pass.
"""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import standardise
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.classwise import columns
from jaxpoison.graph.ops.propagation import normalised
from jaxpoison.graph.ops.sparse import Matrix, features_to_device, times_transposed
from jaxpoison.graph.surrogate.trained_model import TrainedModel

# Iterations of a first fit and of a refit. Set by hand; benchmarks/fidelity.py measures the result.
COLD_ITERATIONS = 40
WARM_ITERATIONS = 2
# A typical p (1 - p) of a fitted model, for the preconditioner; set by hand.
CURVATURE = 0.1
TINY = 1e-20
IMITATION_PENALTY = 0.05  # as a share of the usual one, since every node has a target; set by hand
# The four constants of the conditioning are set by hand.
# Longer rows would stall the solver. In multiples of the real rows' root mean square length.
LONGEST_ROW = 4.0
RARITY = 0.25  # a column is scaled by its smoothed count of non-zeros, to minus this power
SKETCH = 32  # directions in the randomised SVD behind the preconditioner
POWER_ITERATIONS = 3


def softmax_jvp(probabilities: Array, change: Array) -> Array:
    """How the softmax over axis 0 moves with its logits; the Hessian of the cross-entropy."""
    return probabilities * (change - (probabilities * change).sum(axis=0, keepdims=True))


def at_training_nodes(task: Task, values: Array) -> Array:
    """`[channels, training nodes]` as `[channels, nodes]`, zero elsewhere."""
    zeros = jnp.zeros((len(values), len(task.edits.degree)), values.dtype)
    return zeros.at[:, task.idx_train].set(values)


class Linear(struct.PyTreeNode):
    """Weights W, with W X after no, one and two propagations, each `[classes, nodes]`."""

    weights: Array
    hop0: Array
    hop1: Array
    hop2: Array

    @classmethod
    def propagated(cls, task: Task, weights: Array, hop0: Array) -> Self:
        hop1 = task.propagate(hop0)
        return cls(weights, hop0, hop1, task.propagate(hop1))

    def at(self, nodes: Array) -> Self:
        """The outputs at some nodes only."""
        return type(self)(self.weights, *columns((self.hop0, self.hop1, self.hop2), nodes))


class Surrogate(struct.PyTreeNode):
    """What all episodes share. Methods take a `Task` that holds the episode's edges and labels."""

    features: Matrix  # [features, nodes]
    stiff: Array  # [directions, features]; the preconditioner is I - stiff.T @ stiff
    penalty: Array
    temperature: Array
    factors: Array  # [features]: what conditioning multiplied each by
    # [2, nodes]: the square length of a node's own and once-propagated features, outside the stiff
    # directions. The longer, the more cheaply the fit can memorise a neighbour's label.
    novelty: Array
    # At test time: fixed weights, and the `[classes, nodes]` scores that they leave unexplained.
    frozen: tuple[Array, Array] | None = None
    model: TrainedModel | None = None  # the victim itself, if it can run in a search

    @classmethod
    def of(cls, rng: np.random.Generator, graph: Graph, penalty: float, temperature: float) -> Self:
        features, factors, sketch = _conditioned(rng, graph)
        penalty *= len(graph.idx_train)
        stiff = sketch / np.sqrt(np.square(sketch).sum(axis=1, keepdims=True) + penalty / CURVATURE)
        probes = rng.standard_normal((features.shape[1], SKETCH))
        own = features @ (probes - stiff.T @ (stiff @ probes))
        novelty = np.square([own, normalised(graph.adjacency()) @ own]).mean(axis=2)
        parts = stiff, penalty, temperature, factors, novelty
        on_device = jax.device_put([np.asarray(part, np.float32) for part in parts])
        return cls(features_to_device(features, graph.num_real), *on_device)

    def fit(self, task: Task, previous: Linear | None = None) -> Linear:
        """Fit from scratch, or refit from the `previous` step's fit."""
        if self.frozen:
            weights, offset = self.frozen
            hop0 = previous.hop0 if previous else weights @ self.features
            fit = Linear.propagated(task, weights, hop0)
            scores = self.model.scores(task.edits) if self.model else fit.hop2 + offset
            return fit.replace(hop2=scores)
        targets = jax.nn.one_hot(task.train_labels, task.num_classes, axis=0)

        def cross_entropy(logits: Array) -> tuple[Array, Array]:
            probabilities = jax.nn.softmax(logits, axis=0)
            return at_training_nodes(task, probabilities - targets), probabilities

        iterations = WARM_ITERATIONS if previous else COLD_ITERATIONS
        return self.minimise(task, cross_entropy, previous, iterations)

    @jax.jit
    def imitating(self, task: Task, scores: Array) -> Self:
        """Frozen at the least-squares fit to a trained model's `scores` for the first nodes."""
        task = task.replace(idx_train=jnp.arange(scores.shape[1]))
        even = jnp.full_like(scores, 1 / len(scores))

        def squares(outputs: Array) -> tuple[Array, Array]:
            return at_training_nodes(task, softmax_jvp(even, outputs - scores)), even

        loose = self.replace(penalty=IMITATION_PENALTY * self.penalty)
        fit = loose.minimise(task, squares, None, COLD_ITERATIONS)
        offset = at_training_nodes(task, scores - fit.hop2[:, task.idx_train])
        return self.replace(frozen=(fit.weights, offset))

    def logits(self, fit: Linear) -> Array:
        return fit.hop2 / self.temperature

    def minimise(
        self,
        task: Task,
        derivatives: Callable[[Array], tuple[Array, Array]],
        previous: Linear | None,
        iterations: int,
    ) -> Linear:
        """Lower a loss of the outputs plus penalty * |W|^2 / 2, by Polak-Ribiere with Newton steps.

        From the training nodes' outputs, `derivatives` gives the loss's gradient at all nodes and
        the probabilities that set its Hessian.
        """

        def iterate(_: int, carry: tuple) -> tuple:
            model, direction, last_gradient, last_norm = carry
            grad, probabilities = derivatives(model.hop2[:, task.idx_train])
            gradient = times_transposed(task.propagate(task.propagate(grad)), self.features)
            gradient += self.penalty * model.weights
            # The subtraction cancels to a few digits, so it needs them all on an accelerator.
            with jax.default_matmul_precision("highest"):
                scaled = gradient - gradient @ self.stiff.T @ self.stiff
            norm = (scaled * gradient).sum()
            momentum = jnp.maximum(norm - (scaled * last_gradient).sum(), 0) / last_norm
            direction = momentum * direction - scaled
            line = Linear.propagated(task, direction, direction @ self.features)
            change = line.hop2[:, task.idx_train]
            curvature = (change * softmax_jvp(probabilities, change)).sum()
            curvature += self.penalty * jnp.square(direction).sum()
            step = -(gradient * direction).sum() / (curvature + TINY)
            model = jax.tree.map(lambda value, change: value + step * change, model, line)
            return model, direction, gradient, norm + TINY

        zeros, outputs = (
            jnp.zeros((task.num_classes, size), jnp.float32) for size in self.features.shape
        )
        history = zeros, zeros, jnp.ones((), jnp.float32)
        if previous is None:
            blank = Linear(zeros, outputs, outputs, outputs)
            return jax.lax.fori_loop(0, iterations, iterate, (blank, *history))[0]
        # Unrolled, so that XLA fuses across the few iterations and copies no loop state.
        carry = Linear.propagated(task, previous.weights, previous.hop0), *history
        for number in range(iterations):
            carry = iterate(number, carry)
        return carry[0]


def _conditioned(
    rng: np.random.Generator, graph: Graph
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Rescaled features, each column's factor, and a sketch of training's stiffest directions.

    They let the fit converge in a few iterations.
    A real node's twice-propagated row gets mean square length 1, so one penalty suits any scale.
    The sketch is `[directions, features]`: the training rows' leading right singular vectors, each
    times its singular value.
    """
    propagation = normalised(graph.adjacency())
    real = np.delete(np.arange(graph.num_nodes), graph.idx_injected)

    features = standardise(graph.features.to_scipy()).astype(np.float64)
    # Adam gives each weight its own step size, so a GCN leans on rare features more than an L2
    # penalty alone would.
    factors = ((features != 0).sum(axis=0) + 5.0) ** -RARITY
    features = features @ sp.diags_array(factors)
    lengths = np.sqrt(features.power(2).sum(axis=1))
    longest = LONGEST_ROW * np.sqrt(np.square(lengths[real]).mean())
    features = sp.diags_array(longest / np.maximum(lengths, longest)) @ features

    def rows(directions: np.ndarray) -> np.ndarray:
        return propagation @ (propagation @ (features @ directions))

    directions = rng.standard_normal((features.shape[1], SKETCH))
    size = np.sqrt(np.square(rows(directions)[real]).mean())
    features /= size
    trains = np.isin(np.arange(graph.num_nodes), graph.idx_train)[:, None]
    for _ in range(POWER_ITERATIONS):
        span = trains * np.linalg.qr(trains * rows(directions)).Q
        directions = features.T @ (propagation @ (propagation @ span))
    _, values, vectors = np.linalg.svd(directions.T, full_matrices=False)
    return features, factors / size, values[:, None] * vectors
