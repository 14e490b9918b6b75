"""FGA as the NIPA paper adapts it: swap injected edges along a fixed GCN's gradient."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxpoison.baselines.wiring import draw_plan
from jaxpoison.errors import InputError
from jaxpoison.graph import gcn
from jaxpoison.graph.arena import Arena, Setup
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.result import AttackResult
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.storage.checkpoints import Checkpoint, Folder

# The paper allows 20 modifications for each edge of the budget, and a swap is two.
SWAPS_PER_EDGE = 10


class _Tap:
    """Stands in for a task, to expose what enters and leaves each propagation."""

    def __init__(self, task: gcn.Task, nudges: list[Array]) -> None:
        self.task, self.features, self.nudges = task, task.features, nudges
        self.sent: list[Array] = []

    def propagate(self, values: Array) -> Array:
        self.sent.append(values)
        return self.task.propagate(values) + self.nudges[len(self.sent) - 1]


def loss_and_gradient(arena: Arena, params: gcn.Params, edges: Array) -> tuple[Array, Array]:
    """The cross-entropy against the attacker's beliefs, and its `[injected, nodes]` gradient."""
    edits, injected = arena.task.adjacency.edits(edges), slice(arena.budget.real, None)

    def loss(degree: Array, nudges: list[Array]) -> tuple[Array, Array]:
        tap: Any = _Tap(arena.task.replace(edits=edits.replace(degree=degree)), nudges)
        surprise = -jax.nn.log_softmax(gcn.logits(params, tap), axis=0)
        return (arena.goal.beliefs * surprise).sum(), jnp.vstack(tap.sent)

    biases = params.hidden_bias, params.output_bias
    nudges = [jnp.zeros((len(bias), len(edits.degree))) for bias in biases]
    (value, sent), (by_degree, received) = jax.value_and_grad(loss, (0, 1), has_aux=True)(
        edits.degree, nudges
    )
    scale = jax.lax.rsqrt(edits.degree)[None]
    one_way, other_way = (scale * jnp.vstack(p) for p in ([sent, *received], [*received, sent]))
    direct = one_way[:, injected].T @ other_way
    return value, direct + by_degree[injected, None] + by_degree[None]


@jax.jit
def _swap_round(arena: Arena, params: gcn.Params, carry: tuple) -> tuple:
    """As many swaps as there are edges. Swaps can cycle, so the best graph so far is kept."""
    budget = arena.budget

    def swap(carry: tuple, _: None) -> tuple[tuple, None]:
        edges, best_edges, best_loss = carry
        loss, gradient = loss_and_gradient(arena, params, edges)
        best = optax.tree.where(loss > best_loss, (edges, loss), (best_edges, best_loss))
        weakest = gradient[edges[:, 0] - budget.real, edges[:, 1]].argmin()
        rest = arena.task.adjacency.edits(edges.at[weakest].set(len(arena.task.adjacency.degree)))
        return (edges.at[weakest].set(budget.best_edge(rest, gradient)), *best), None

    return jax.lax.scan(swap, carry, length=budget.edges)[0]


@single_precision
def fga(
    key: Array,
    graph: GraphLike,
    cfg: AttackConfig = AttackConfig(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """Start from `preferential`; swap the least harmful edge for the most harmful missing one."""
    if type(cfg.model) is not gcn.Config:
        raise InputError("fga follows a GCN's gradient, so model must be a gcn.Config")
    setup = Setup.of(key, graph, cfg)
    budget, steps = setup.budget, SWAPS_PER_EDGE * setup.budget.edges
    gains = budget.nodes * (budget.real + budget.nodes)
    setup.require_room("fga", {"lower ratio, or use nipa": 12 * gains})
    with progress_bar("fga", steps, progress) as bar:
        arena, plan = setup.arena(), draw_plan(setup)
        params = jax.block_until_ready(gcn.fit(setup.judge_key, arena.planned(plan), cfg.model))
        saved = Checkpoint(checkpoint, "fga", setup)
        _, edges, _ = saved.loop(
            lambda _, carry: jax.block_until_ready(_swap_round(arena, params, carry)),
            (plan.edges, plan.edges, jnp.float32(-jnp.inf)),
            SWAPS_PER_EDGE,
            lambda rounds: bar.update(rounds * budget.edges),
        )
    poison = setup.poison(plan.replace(edges=edges))
    return AttackResult(poison=poison, steps=steps, search_seconds=saved.run_seconds)
