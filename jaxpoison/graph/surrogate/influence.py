"""The gradient of the attacker's objective through the surrogate's fit, by every edge and label."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.classwise import class_sum, columns, total
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.linear import (
    COLD_ITERATIONS,
    Linear,
    Surrogate,
    at_training_nodes,
    softmax_jvp,
)
from jaxpoison.graph.surrogate.objective import Objective

WARM_ITERATIONS = 1  # of the adjoint solve after each edge; set by hand


class Influence(struct.PyTreeNode):
    """One adjoint solve's worth of gradients, kept as factors so that nothing is N x N."""

    adjoint: Linear  # `adjoint.hop2[c, i]`: the derivative by training node i's target for class c
    # What the receivers of the second and of the first propagation pass back, each as a pair:
    # to the fit, and to the adjoint.
    outer: tuple[Array, Array]
    inner: tuple[Array, Array]
    dilution: Array  # [nodes]: the gain from the renormalisation alone, if a node gains an edge
    shortfall: Array  # what the objective would gain, to first order, if the fit converged fully

    @classmethod
    def of(
        cls,
        surrogate: Surrogate,
        task: Task,
        fit: Linear,
        objective: Objective,
        previous: Self | None = None,
    ) -> Self:
        """Solve from scratch, or from the `previous` step's solution."""
        direct = objective.soft_errors_gradient(surrogate.logits(fit)) / surrogate.temperature
        probabilities = jax.nn.softmax(fit.hop2[:, task.idx_train], axis=0)

        def derivatives(outputs: Array) -> tuple[Array, Array]:
            absorbed = at_training_nodes(task, softmax_jvp(probabilities, outputs))
            return absorbed - direct, probabilities

        start = (previous.adjoint, WARM_ITERATIONS) if previous else (None, COLD_ITERATIONS)
        if surrogate.frozen:
            adjoint = jax.tree.map(jnp.zeros_like, fit)  # nothing passes through training
        else:
            adjoint = surrogate.minimise(task, derivatives, *start)
        errors = jax.nn.one_hot(task.train_labels, task.num_classes, axis=0) - probabilities
        outer = -derivatives(adjoint.hop2[:, task.idx_train])[0], at_training_nodes(task, errors)
        inner = task.propagate(outer[0]), task.propagate(outer[1])
        # Scaling a node's row and column of the adjacency by 1 + e gains e times this.
        weight = total(
            second * model.hop2 + 2 * first * model.hop1 + task.propagate(first) * model.hop0
            for second, first, model in zip(outer, inner, (fit, adjoint), strict=True)
        )
        degree = task.edits.degree
        dilution = class_sum(weight) * (jnp.sqrt(degree / (degree + 1)) - 1)
        shortfall = (errors * adjoint.hop2[:, task.idx_train]).sum()
        shortfall -= surrogate.penalty * (fit.weights * adjoint.weights).sum()
        return cls(adjoint, outer, inner, dilution, shortfall)

    def at(self, nodes: Array) -> Self:
        """The factors of some nodes only."""
        outer, inner, dilution = columns((self.outer, self.inner, self.dilution), nodes)
        return type(self)(self.adjoint.at(nodes), outer, inner, dilution, self.shortfall)

    def edge_gains(
        self,
        edits: Edits,
        fit: Linear,
        sources: Array | slice,
        partners: Array | slice = slice(None),
        linked: Array | None = None,
    ) -> Array:
        """`[sources, partners]`: the first-order gain from linking each source to each partner.

        Where the mask `linked` is set, it is the gain from removing their edge instead.
        """
        receiving = *self.outer, *self.inner
        sending = fit.hop1, self.adjoint.hop1, fit.hop0, self.adjoint.hop0
        own = [factor[:, sources] for factor in receiving + sending]
        other = [factor[:, partners] for factor in sending + receiving]
        if own[0].shape[1] == 1:
            # Stacking the factors for a matrix product would cost more than the product.
            both_ways = class_sum(total(a * b for a, b in zip(own, other, strict=True)))[None]
        else:
            both_ways = jnp.vstack(own).T @ jnp.vstack(other)
        scale = jax.lax.rsqrt(edits.degree + 1)
        dilution = self.dilution[sources, None] + self.dilution[None, partners]
        added = scale[sources, None] * scale[None, partners] * both_ways + dilution
        if linked is None:
            return added
        degree = edits.degree
        scale, growth = jax.lax.rsqrt(degree), jnp.sqrt(degree / jnp.maximum(degree - 1, 1)) - 1
        rescaled = self.dilution * growth / (jnp.sqrt(degree / (degree + 1)) - 1)
        # The two rescaled rows count the edge itself too, so all of that is taken away.
        grown = 1 + growth[sources, None] + growth[None, partners]
        edge = scale[sources, None] * scale[None, partners] * grown * both_ways
        return jnp.where(linked, rescaled[sources, None] + rescaled[None, partners] - edge, added)
