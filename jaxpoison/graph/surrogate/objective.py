"""What the attacker maximises. No test label enters it."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from scipy.special import log_softmax

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.ops.classwise import class_sum, softmax


class Objective(struct.PyTreeNode):
    """The attacker's beliefs about the true class of the nodes that it wants misclassified."""

    beliefs: Array  # [classes, nodes]; a zero column is a node that does not count

    @classmethod
    def self_training(cls, graph: Graph, clean_logits: np.ndarray, injected: int) -> Self:
        """Every unlabelled node, by the mean prediction of models trained on the clean graph."""
        logits = np.asarray(clean_logits).mean(axis=0).T
        # A GCN stopped early is underconfident, so calibrate it on the validation labels.
        scales = np.geomspace(0.5, 16, 21)[:, None, None]
        held_out = log_softmax(scales * logits[graph.idx_val], axis=2)
        fit = held_out[:, np.arange(len(graph.idx_val)), graph.positions(graph.idx_val)].sum(axis=1)
        beliefs = np.exp(log_softmax(scales[fit.argmax()] * logits, axis=1))
        beliefs[graph.idx_train] = beliefs[graph.idx_val] = 0
        return cls(jnp.asarray(np.pad(beliefs.T, ((0, 0), (0, injected))), jnp.float32))

    @classmethod
    def train_error(cls, graph: Graph, injected: int) -> Self:
        """The real training nodes, by their labels: the NIPA paper's Eq. 8."""
        beliefs = np.zeros((len(graph.classes), graph.num_nodes + injected), np.float32)
        beliefs[graph.positions(graph.idx_train), graph.idx_train] = 1
        return cls(jnp.asarray(beliefs))

    def balanced(self) -> Self:
        """With each class weighing the same, as in balanced accuracy."""
        # The 1 keeps a class that nobody is believed to have from weighing as much as the others.
        weighted = self.beliefs / (self.beliefs.sum(axis=1, keepdims=True) + 1)
        return type(self)(weighted * (self.size / weighted.sum()))

    @property
    def size(self) -> Array:
        """How many nodes count."""
        return self.beliefs.sum()

    @property
    def least_error(self) -> Array:
        """The error rate of predicting just what the attacker believes."""
        return 1 - self.beliefs.max(axis=0).sum() / self.size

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
