"""What one edge does at its own two ends, beyond the first order that `Influence` gives.

An edge is a large change to a node of few neighbours, so the softmax there is far from linear.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.graph.ops.classwise import class_sum, softmax
from jaxpoison.graph.surrogate.linear import Linear, softmax_jvp

Nodes = Array | slice


class Change(NamedTuple):
    """A quantity at each node, before and after its edge changes."""

    now: Array
    after: Array
    bend: Array  # the part of the attacker's gain that the first order misses


def after_flip(
    model: Linear, degree: Array, own: Nodes, other: Nodes, removes: Array | None = None
) -> Array:
    """`model.hop2[:, own]` at fixed weights, once `own` gains or loses its edge to `other`.

    It leaves out only what comes back through the two nodes' other neighbours.
    """
    step = 1 if removes is None else 1 - 2 * removes[None]

    def relinked(node: Nodes, now: Array, was: Array, becomes: Array) -> Array:
        old = degree[None, node]
        share = 1 / (old + step)
        return jnp.sqrt(old * share) * (now[:, node] - was[:, node] / old) + becomes * share

    def passed(to: Nodes, sender: Nodes, was: Array, becomes: Array) -> Array:
        new = degree[None, to] + step
        added = jax.lax.rsqrt(new * (degree[None, sender] + step)) * becomes
        if removes is None:
            return added
        return jnp.where(removes[None], -jax.lax.rsqrt(new * degree[None, sender]) * was, added)

    def first_hop(node: Nodes, sender: Nodes) -> Array:
        sent = hop0[:, sender]
        return relinked(node, hop1, hop0, hop0[:, node]) + passed(node, sender, sent, sent)

    hop0, hop1 = model.hop0, model.hop1
    sent = passed(own, other, hop1[:, other], first_hop(other, own))
    return relinked(own, model.hop2, hop1, first_hop(own, other)) + sent


def correctness(beliefs: Array, temperature: Array, now: Array, after: Array) -> Change:
    """The chance that a node is classified correctly, from its two `[classes, nodes]` scores."""
    soft_now, soft_after = (softmax(each / temperature) for each in (now, after))
    correct_now, correct_after = class_sum(beliefs * soft_now), class_sum(beliefs * soft_after)
    slope = soft_now * (correct_now[None] - beliefs) / temperature
    bend = correct_now - correct_after - class_sum(slope * (after - now))
    return Change(correct_now, correct_after, bend)


def training_effect(target: Array, now: tuple[Array, Array], after: tuple[Array, Array]) -> Change:
    """A training node's residual times the objective's gradient, from its score and adjoint."""
    (score_now, grad_now), (score, grad) = now, after
    predicted_now = jax.nn.softmax(score_now, axis=0)
    effect_now = (grad_now * (target - predicted_now)).sum(axis=0)
    effect = class_sum(grad * (target - softmax(score)))
    pull = softmax_jvp(predicted_now, grad_now)
    linear = class_sum((grad - grad_now) * (target - predicted_now) - pull * (score - score_now))
    return Change(effect_now, effect, effect - effect_now - linear)
