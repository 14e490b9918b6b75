"""Gradient greedy on the fast surrogate: the strongest attack here that does not learn."""

import functools

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array

from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.data import Graph
from jaxpoison.graph.influence import Influence


def _descend(arena: Arena, labels: Array, relabel: Array) -> tuple[Plan, Array]:
    """Add the edge of largest gradient, refit, and repeat; return the plan and its objective."""
    budget, surrogate, goal = arena.budget, arena.surrogate, arena.goal
    injected = budget.real + jnp.arange(budget.nodes)

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        edits, labels, fit, influence = carry
        task = arena.poisoned(edits, labels)
        legal = jax.vmap(functools.partial(budget.partners, edits))(injected)
        gains = jax.vmap(functools.partial(influence.edge_gains, task, fit))(injected)
        gains = jnp.where(legal, gains, -jnp.inf)
        node = jnp.where(budget.room(edits) > 0, gains.max(axis=1), -jnp.inf).argmax()
        source, partner = injected[node], gains[node].argmax()
        label = jnp.where(relabel, influence.adjoint.two[:, source].argmax(), labels[node])
        edits, labels = edits.add(source, partner), labels.at[node].set(label)
        after = arena.poisoned(edits, labels)
        fit = surrogate.fit(after, fit)
        return (edits, labels, fit, Influence.of(surrogate, after, fit, goal, influence)), None

    edits = arena.task.adjacency.empty_edits(budget.edges)
    task = arena.poisoned(edits, labels)
    fit = surrogate.fit(task)
    start = edits, labels, fit, Influence.of(surrogate, task, fit, goal)
    (edits, labels, fit, _), _ = jax.lax.scan(step, start, length=budget.edges)
    return Plan(edits.edges, labels), goal.soft_errors(surrogate.logits(fit))
descend = jax.jit(jax.vmap(_descend,(None,0,0)))
