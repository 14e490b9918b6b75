"""FGA as the NIPA paper adapts it: swap injected edges along a fixed GCN's gradient."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.errors import InputError
from jaxpoison._utils.logging import progress_bar
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.attacks.context import AttackContext, injection_attack
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.attacks.problem import InjectionProblem
from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.graph.models import gcn
from jaxpoison.graph.ops.classwise import columns

# The paper allows 20 modifications for each edge of the budget, and a swap is two.
SWAPS_PER_EDGE = 10
SWAPS_AT_ONCE = 4  # in each group of a large graph


class _Tap:
    """Stands in for a task, to expose what enters and leaves each propagation."""

    def __init__(self, task: gcn.Task, nudges: list[Array]) -> None:
        self.task, self.features, self.nudges = task, task.features, nudges
        self.sent: list[Array] = []
        self.shortcuts = None

    def propagate(self, values: Array) -> Array:
        self.sent.append(values)
        return self.task.propagate(values) + self.nudges[len(self.sent) - 1]


class Gradient(NamedTuple):
    """By every edge, kept as factors with nodes along the last axis."""

    one_way: Array
    other_way: Array
    by_degree: Array

    def from_injected(self, real: int) -> Array:
        """`[injected, nodes]`."""
        direct = self.one_way[:, real:].T @ self.other_way
        return direct + self.by_degree[real:, None] + self.by_degree[None]

    def along(self, edges: Array) -> Array:
        first, second = (columns(self, ends) for ends in edges.T)
        return (first.one_way * second.other_way).sum(axis=0) + first.by_degree + second.by_degree


def loss_and_gradient(
    problem: InjectionProblem, params: gcn.Params, edges: Array
) -> tuple[Array, Gradient]:
    """The cross-entropy against the attacker's beliefs, and its gradient."""
    edits = problem.task.adjacency.edits(edges)

    def loss(degree: Array, nudges: list[Array]) -> tuple[Array, Array]:
        tap: Any = _Tap(problem.task.replace(edits=edits.replace(degree=degree)), nudges)
        surprise = -jax.nn.log_softmax(gcn.logits(params, tap), axis=0)
        return (problem.objective.beliefs * surprise).sum(), jnp.vstack(tap.sent)

    hidden, classes = len(params.hidden_bias), len(params.output_bias)
    nudges = [jnp.zeros((width, len(edits.degree))) for width in (hidden, min(hidden, classes))]
    differentiated = jax.value_and_grad(loss, (0, 1), has_aux=True)
    (value, sent), (by_degree, received) = differentiated(edits.degree, nudges)
    scale = jax.lax.rsqrt(edits.degree)[None]
    one_way, other_way = (scale * jnp.vstack(p) for p in ([sent, *received], [*received, sent]))
    return value, Gradient(one_way, other_way, by_degree)


def _swap(problem: InjectionProblem, edges: Array, gradient: Gradient) -> Array:
    """The least harmful edge gives way to the most harmful missing one."""
    adjacency, budget = problem.task.adjacency, problem.budget
    weakest = gradient.along(edges).argmin()
    rest = adjacency.edits(edges.at[weakest].set(len(adjacency.degree)))
    return edges.at[weakest].set(budget.best_edge(rest, gradient.from_injected(budget.real)))


def _swap_in_groups(problem: InjectionProblem, edges: Array, gradient: Gradient) -> Array:
    """A few such swaps among the edges of each group's injected nodes."""
    adjacency, budget = problem.task.adjacency, problem.budget
    groups: Any = budget.groups
    count = len(groups.nodes)
    # An edge between injected nodes takes room in two groups, so it stays.
    owners = jnp.where(edges[:, 1] < budget.real, groups.group[edges[:, 0]], count)
    order = jnp.lexsort((gradient.along(edges), owners))
    bounds = jnp.searchsorted(owners[order], jnp.arange(count + 1))
    places = bounds[:-1, None] + jnp.arange(SWAPS_AT_ONCE)[None]
    weakest = jnp.where(places < bounds[1:, None], columns(order, places), len(edges))
    rest = adjacency.edits(edges.at[weakest].set(len(adjacency.degree), mode="drop"))

    def refill(group: tuple[Array, Budget]) -> tuple[Array, Array]:
        nodes, own = group
        gains = columns(gradient, nodes).from_injected(own.real)

        def place(carry: tuple, _: None) -> tuple[tuple, tuple]:
            edits, allowed = carry
            source, partner = own.replace(allowed=allowed).best_edge(edits, gains)
            node = source - own.real
            is_legal = allowed[node, partner] & (own.room(edits)[node] > 0)
            carry = edits.add(source, partner), allowed.at[node, partner].set(False)
            return carry, (nodes[jnp.stack([source, partner])], is_legal)

        first = budget.edits_in_group(rest, nodes), own.allowed
        return jax.lax.scan(place, first, length=SWAPS_AT_ONCE)[1]

    found, is_legal = jax.lax.map(refill, (groups.nodes, budget.by_group(rest)))
    # A group with no room to replace all that it gave up keeps what it had.
    complete = (is_legal | (weakest == len(edges))).all(axis=1, keepdims=True)
    return edges.at[jnp.where(complete, weakest, len(edges))].set(found, mode="drop")


@jax.jit
def _swap_round(problem: InjectionProblem, params: gcn.Params, carry: tuple) -> tuple:
    """As many swaps as there are edges. Swaps can cycle, so the best graph so far is kept."""
    groups = problem.budget.groups
    swap, each = (_swap_in_groups, SWAPS_AT_ONCE * len(groups.nodes)) if groups else (_swap, 1)

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        edges, best_edges, best_loss = carry
        loss, gradient = loss_and_gradient(problem, params, edges)
        best = optax.tree.where(loss > best_loss, (edges, loss), (best_edges, best_loss))
        return (swap(problem, edges, gradient), *best), None

    return jax.lax.scan(step, carry, length=math.ceil(problem.budget.edges / each))[0]


@injection_attack
def fga(context: AttackContext, progress: bool, checkpoint: Folder) -> AttackResult:
    """The fast gradient attack, as the NIPA paper adapts it.

    It starts from `preferential`, trains one GCN, and along that GCN's gradient swaps the least
    harmful added edge for the most harmful missing one.
    """
    if type(model := context.cfg.model) is not gcn.Config:
        raise InputError("fga follows a GCN's gradient, so model must be a gcn.Config")
    budget, steps = context.budget, SWAPS_PER_EDGE * context.budget.edges
    context.require_room("fga", {"lower ratio, or use nipa": 12 * budget.pairs})
    with progress_bar("fga", steps, progress) as bar:
        problem, plan = context.problem(), draw_plan(context)
        plan = plan.replace(edges=plan.edges.astype(np.int32))
        params = jax.block_until_ready(gcn.fit(context.judge_key, problem.planned(plan), model))
        saved = Checkpoint(checkpoint, "fga", context)
        _, edges, _ = saved.loop(
            lambda _, carry: jax.block_until_ready(_swap_round(problem, params, carry)),
            (plan.edges, plan.edges, jnp.float32(-jnp.inf)),
            SWAPS_PER_EDGE,
            lambda rounds: bar.update(rounds * budget.edges),
        )
    poison = context.poison(plan.replace(edges=edges))
    return AttackResult(poison=poison, steps=steps, search_seconds=saved.run_seconds)
