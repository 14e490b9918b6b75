"""Flipping training labels: which flips look best."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison.flips.problem import Candidates, FlipProblem, Flips, State
from jaxpoison.graph.models.task import Task

FEWEST_SOURCES = 32  # set by hand


class LabelMoves(struct.PyTreeNode):
    allowed: Array  # [training nodes, classes]: the labels that each may be given

    def applied(self, task: Task, flips: Flips) -> Task:
        labels = jnp.zeros(len(task.edits.degree), int).at[task.idx_train].set(task.train_labels)
        labels = labels.at[flips.pairs[:, 0]].set(flips.pairs[:, 1], mode="drop")
        return task.replace(train_labels=labels[task.idx_train])

    def candidates(self, problem: FlipProblem, task: Task, state: State) -> Candidates:
        is_new = task.train_labels == problem.task.train_labels
        legal, own = self.allowed & is_new[:, None], task.train_labels[:, None]
        grad = state.influence.adjoint.hop2[:, task.idx_train].T
        gains = grad - jnp.take_along_axis(grad, own, axis=1)
        count = min(max(FEWEST_SOURCES, 2 * problem.per_refit), len(gains))
        rows = jax.lax.top_k(jnp.where(legal, gains, -jnp.inf).max(axis=1), count)[1]
        sources, classes = task.idx_train[rows, None], jnp.arange(task.num_classes)[None]
        predicted = jax.nn.softmax(state.fit.hop2[:, sources[:, 0]].T, axis=1)
        novelty = problem.surrogate.novelty[1, sources] / state.smoothing.penalty
        flipped = jnp.bincount(state.flips.pairs[:, 1], length=task.num_classes + 1)[None, :-1]
        columns = jnp.broadcast_arrays(
            2 * predicted,
            2 * jnp.take_along_axis(predicted, own[rows], axis=1),
            2 * jax.lax.rsqrt(task.edits.degree[sources]),
            jnp.arcsinh(novelty),
            flipped / (state.flips.count + 1),
        )
        pairs, legal = jnp.stack(jnp.broadcast_arrays(sources, classes), axis=2), legal[rows]
        gains, traits = (gains[rows] * legal)[..., None], jnp.stack(columns, axis=2)
        return Candidates(pairs, pairs[..., :1], jnp.zeros_like(legal), legal, gains, traits)
