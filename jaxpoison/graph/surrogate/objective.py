"""What the attacker maximises. No test label enters it."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from scipy.optimize import minimize
from scipy.special import log_softmax

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.ops.classwise import class_sum, softmax

# The limits of the calibration, set by hand so that a few labels cannot move it far.
SCALES, OFFSET_PENALTY = (0.5, 16), 4.0


class Objective(struct.PyTreeNode):
    """The attacker's beliefs about the true class of the nodes that it wants misclassified."""

    beliefs: Array  # [classes, nodes]; a zero column is a node that does not count

    @classmethod
    def self_training(
        cls, graph: Graph, from_train: np.ndarray, from_val: np.ndarray | None, injected: int
    ) -> Self:
        """Every unlabelled node, by the predictions of models trained on the clean graph.

        Some learned the training labels and any others the validation labels, so that all labels
        count and each kind has held-out ones. Both are `[seeds, classes, nodes]` logits.
        """
        logits = _calibrated(graph, from_train, graph.idx_val)
        if from_val is not None:
            share = len(graph.idx_train) / (len(graph.idx_train) + len(graph.idx_val))
            logits = share * logits + (1 - share) * _calibrated(graph, from_val, graph.idx_train)
        beliefs = np.exp(log_softmax(logits, axis=0))
        beliefs[:, graph.idx_train] = beliefs[:, graph.idx_val] = 0
        return cls(jnp.asarray(np.pad(beliefs, ((0, 0), (0, injected))), jnp.float32))

    @classmethod
    def train_error(cls, graph: Graph, injected: int) -> Self:
        """The real training nodes, by their labels: the NIPA paper's Eq. 8."""
        beliefs = np.zeros((len(graph.classes), graph.num_nodes + injected), np.float32)
        beliefs[graph.positions(graph.idx_train), graph.idx_train] = 1
        return cls(jnp.asarray(beliefs))

    def at(self, nodes: np.ndarray | Array) -> Self:
        """Counting only `nodes`."""
        counts = jnp.zeros(self.beliefs.shape[1]).at[nodes].set(1, mode="drop")
        return type(self)(self.beliefs * counts[None])

    def aimed(self, graph: Graph, targets: np.ndarray, goal: int | None) -> Self:
        """Counting only `targets`, which are to be misclassified or to get the class at `goal`."""
        beliefs, classes = np.array(self.at(targets).beliefs), np.eye(len(self.beliefs))
        known = np.intersect1d(targets, np.r_[graph.idx_train, graph.idx_val])
        beliefs[:, known] = classes[:, graph.positions(known)]
        if goal is not None:
            # Believing in every other class, the errors are a constant plus the goal's probability.
            beliefs[:, targets] = 1 - classes[:, [goal]]
        return type(self)(jnp.asarray(beliefs))

    def balanced(self) -> Self:
        """With each class weighing the same, as in balanced accuracy."""
        # The 1 keeps a class that nobody is believed to have from weighing as much as the others.
        weighted = self.beliefs / (self.beliefs.sum(axis=1, keepdims=True) + 1)
        return type(self)(weighted * (self.size / weighted.sum()))

    @property
    def size(self) -> Array:
        """How many nodes count."""
        return self.beliefs.sum()

    @jax.jit
    def mean_error_rate(self, logits: Array) -> Array:
        """`errors` as a share, over `[seeds, classes, nodes]` logits."""
        return jax.vmap(self.errors)(logits).mean() / self.size

    def errors(self, logits: Array) -> Array:
        """The expected number of nodes that `logits` misclassifies."""
        return self._errors(jax.nn.one_hot(logits.argmax(axis=0), len(logits), axis=0))

    def soft_errors(self, logits: Array) -> Array:
        """`errors`, with the prediction drawn from the softmax: smooth in `logits`."""
        return self._errors(softmax(logits))

    def soft_errors_gradient(self, logits: Array) -> Array:
        """The gradient of `soft_errors`, in a form that fuses into one pass."""
        predictions = softmax(logits)
        return predictions * (class_sum(self.beliefs * predictions)[None] - self.beliefs)

    def _errors(self, predictions: Array) -> Array:
        return (self.beliefs * (1 - predictions)).sum()


def _calibrated(graph: Graph, logits: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The seeds' mean, with the scale and the class offsets that fit the `held_out` labels.

    A GCN stopped early is underconfident, and leans to some classes where it knows nothing.
    """
    mean = log_softmax(np.float64(logits).mean(axis=0), axis=0)
    truth = np.eye(len(mean))[:, graph.positions(held_out)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offsets = weights[0], weights[1:]
        logs = log_softmax(scale * mean[:, held_out] + offsets[:, None], axis=0)
        errors, pull = np.exp(logs) - truth, OFFSET_PENALTY * offsets
        gradient = np.r_[(errors * mean[:, held_out]).sum(), errors.sum(axis=1) + pull]
        return pull @ offsets / 2 - (truth * logs).sum(), gradient

    bounds = [SCALES] + [(None, None)] * len(mean)
    weights = minimize(loss, np.eye(1 + len(mean))[0], jac=True, bounds=bounds).x
    return weights[0] * mean + weights[1:, None]
