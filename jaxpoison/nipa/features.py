"""The heads' input features for each candidate, beyond the paper's learned embeddings.

Features are inputs only: the heads learn from rewards what each is worth. None depends on the size
of the graph or on the number of a class. Each table starts with gains as multiples of the step's
best ones, which read alike on every graph. The constant factors are set by hand, to bring each
feature to a size of about 1.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.graph.attacks.problem import InjectionProblem, SearchState
from jaxpoison.graph.ops.classwise import class_max, softmax
from jaxpoison.graph.surrogate.linear import softmax_jvp
from jaxpoison.graph.surrogate.local import after_flip, correctness, training_effect
from jaxpoison.hdqn.network import squash

WIDTHS = 17, 17, 5  # features of a source, of a partner and of a label
EVERY_NODE = slice(None)
MOST_PAIRS = 2**15  # of injected node and partner, among which a step looks for each one's best
SMALLEST_UNIT = 0.01  # in nodes; smaller gains drown in the error of a refit


def _table(*columns: Array) -> Array:
    return jnp.stack(jnp.broadcast_arrays(*columns), dtype=jnp.float32).T


@dataclasses.dataclass(frozen=True)
class Features:
    """The fast surrogate's view of one state. Each method returns `[candidates, features]`."""

    problem: InjectionProblem
    state: SearchState

    @property
    def _labels(self) -> Array:
        return jax.nn.one_hot(self.state.labels, self.problem.task.num_classes, axis=0)

    @functools.cached_property
    def _best_gains(self) -> Array:
        """Each injected node's best first-order gain, among a sample of the partners."""
        budget, now = self.problem.budget, self.state
        stride = -(-budget.nodes * len(now.edits.degree) // MOST_PAIRS)
        ends = slice(budget.real, None), slice(None, None, stride)
        gains = now.influence.edge_gains(now.edits, now.fit, *ends)
        return jnp.maximum(budget.legal_gains(now.edits, gains, stride).max(axis=1), 0)

    @functools.cached_property
    def unit(self) -> Array:
        """The size of a good gain in this state."""
        best = self._best_gains
        return best @ best / (best.sum() + SMALLEST_UNIT) + SMALLEST_UNIT

    def sources(self) -> Array:
        budget, labels = self.problem.budget, self._labels
        injected = slice(budget.real, None)
        predicted = jax.nn.softmax(self.state.fit.hop2[:, injected], axis=0)
        grad = self.state.influence.adjoint.hop2[:, injected]
        links = self.state.edits.degree[injected] - 1
        own_grad = (grad * labels).sum(axis=0)
        residual = (labels - predicted) * self.problem.labelled
        memorised = (grad * softmax_jvp(predicted, residual)).sum(axis=0)
        own_novelty = self.problem.surrogate.novelty[0, injected] / (links + 1) ** 2
        return _table(
            squash(self._best_gains / self.unit),
            squash((grad * residual).sum(axis=0) / (links + 1) / self.unit),
            squash((grad.max(axis=0) - own_grad) / (links + 1) / self.unit),
            squash(self.state.influence.dilution[injected] / self.unit),
            squash(memorised * own_novelty / self.problem.surrogate.penalty / self.unit),
            jnp.log(self.unit) / 2,
            jnp.log(budget.edges / budget.nodes) / 2 - 1,
            jnp.asarray(not self.problem.labelled),
            2 * links / jnp.maximum(budget.caps, 1),
            2 * jax.lax.rsqrt(links + 1),
            links == 0,
            labels.mean(axis=1) @ labels,
            2 * (predicted * labels).sum(axis=0),
            squash(own_grad / 4),
            squash((grad.max(axis=0) - own_grad) / 4),
            squash((grad * (labels - predicted)).sum(axis=0) / 2),
            squash(self.state.influence.dilution[injected]),
        )

    def partners(self, source: Array, label: Array, nodes: Array | slice = EVERY_NODE) -> Array:
        """For linking node `source`, whose label is `label`, to each of `nodes`."""
        task, fit, influence = self.problem.task, self.state.fit, self.state.influence
        degree, adjoint, only_source = self.state.edits.degree, influence.adjoint, source[None]
        target = jax.nn.one_hot(label[None], task.num_classes, axis=0)
        score = after_flip(fit, degree, only_source, nodes)
        grad = after_flip(adjoint, degree, only_source, nodes)
        now = fit.hop2[:, only_source], adjoint.hop2[:, only_source]
        predicted, predicted_now = softmax(score), jax.nn.softmax(now[0], axis=0)
        effect_now, effect, bend = training_effect(target, now, (score, grad))
        surrogate, beliefs = self.problem.surrogate, self.problem.objective.beliefs[:, nodes]
        unmoved, dilution = fit.hop2[:, nodes], influence.dilution[nodes]
        moved = after_flip(fit, degree, nodes, only_source)
        correct_now, correct_after, partner_bend = correctness(
            beliefs, surrogate.temperature, unmoved, moved
        )
        pull = softmax_jvp(predicted_now, now[1])
        # What is lost as the fit memorises the source by the features that the partner brings.
        degrees = (degree[nodes] + 1) * (degree[source] + 1)
        novelty = surrogate.novelty[1, nodes] / (degrees * surrogate.penalty)
        memorised = novelty * (pull * (target - predicted_now)).sum() * self.problem.labelled
        gain = self.state.partner_gains(self.problem, source, nodes)
        return _table(
            squash((gain + bend * self.problem.labelled + partner_bend) / self.unit),
            squash(gain / self.unit),
            squash(2 * (correct_now - correct_after) / self.unit),
            squash(memorised / self.unit),
            squash(novelty),
            squash(gain),
            squash(effect - effect_now),
            squash(dilution),
            squash((class_max(grad) - grad[label]) / 4),
            squash((grad[label] - adjoint.hop2[label, source]) / 2),
            4 * (predicted[label] - predicted_now[label, 0]),
            2 * (correct_now - correct_after),
            correct_now,
            unmoved[label] / 2,
            2 * jax.lax.rsqrt(degree[nodes]),
            jnp.zeros(len(degree)).at[task.idx_train].set(1, mode="drop")[nodes],
            jnp.arange(len(degree))[nodes] >= self.problem.budget.real,
        )

    def labels(self, source: Array, label: Array, partner: Array) -> Array:
        """For relabelling `source`, once it is linked to `partner`."""
        link = self.state.edits.degree, source[None], partner[None]
        predicted = jax.nn.softmax(after_flip(self.state.fit, *link)[:, 0])
        grad = after_flip(self.state.influence.adjoint, *link)[:, 0]
        return _table(
            squash((grad - grad[label]) / 2 / self.unit),
            squash((grad - grad[label]) / 2),
            2 * (predicted - predicted[label]),
            jnp.arange(self.problem.task.num_classes) == label,
            self._labels.mean(axis=1),
        )
