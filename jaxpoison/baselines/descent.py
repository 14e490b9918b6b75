"""Gradient greedy on the fast surrogate: the strongest attack here that does not learn."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.influence import Influence
from jaxpoison.graph.propagation import Edits
from jaxpoison.graph.result import AttackResult
from jaxpoison.graph.selection import best_plan, best_poison
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Checkpoint, Folder

STARTS = 24


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _descend(arena: Arena, labels: Array, relabel: Array) -> tuple[Plan, Array]:
    """Add the edge of largest gradient, refit, and repeat; return the plan and its objective."""
    budget, surrogate, goal = arena.budget, arena.surrogate, arena.goal

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        edits, labels, fit, influence = carry
        gains = influence.edge_gains(edits, fit, slice(budget.real, None))
        source, partner = budget.best_edge(edits, gains)
        node = source - budget.real
        legal = budget.open_labels(labels, node, arena.task.num_classes)
        best = jnp.where(legal, influence.adjoint.two[:, source], -jnp.inf).argmax()
        label = jnp.where(relabel, best, labels[node])
        edits, labels = edits.add(source, partner), labels.at[node].set(label)
        task = arena.poisoned(edits, labels)
        fit = surrogate.fit(task, fit)
        return (edits, labels, fit, Influence.of(surrogate, task, fit, goal, influence)), None

    edits = Edits.empty(arena.task.adjacency.degree, budget.edges)
    task = arena.poisoned(edits, labels)
    fit = surrogate.fit(task)
    start = edits, labels, fit, Influence.of(surrogate, task, fit, goal)
    (edits, labels, fit, _), _ = jax.lax.scan(step, start, length=budget.edges)
    return Plan(edits.edges, labels), goal.soft_errors(surrogate.logits(fit))


def _starts(setup: Setup, arena: Arena) -> tuple[np.ndarray, np.ndarray]:
    """Each large class as the one label, fixed and then free to change; the rest random."""
    single = arena.labels_by_size()[: STARTS // 3]
    shape = STARTS, setup.budget.nodes
    rng, pool = host_rng(setup.search_key), setup.budget.label_pool
    labels = rng.integers(arena.task.num_classes, size=shape)
    if pool is not None:
        labels = rng.permuted(np.broadcast_to(pool, shape), axis=1)
    labels[: 2 * len(single)] = np.asarray(arena.first_labels)[np.tile(single, 2)]
    return labels, np.arange(STARTS) >= len(single)


@single_precision
def greedy(
    key: Array,
    graph: GraphLike,
    cfg: AttackConfig = AttackConfig(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """The best of several gradient-greedy runs, judged as NIPA's episodes are."""
    setup = Setup.of(key, graph, cfg)
    budget, steps = setup.budget, STARTS * setup.budget.edges
    batches = np.array_split(np.arange(STARTS), math.ceil(STARTS / setup.batch))
    gains = budget.nodes * (budget.real + budget.nodes)
    setup.require_room("greedy", {"lower ratio, or use nipa": 8 * len(batches[0]) * gains})
    with progress_bar("greedy", steps, progress) as bar:
        arena = setup.arena()
        labels, relabel = _starts(setup, arena)

        def descend(number: int, found: tuple[Plan, np.ndarray]) -> tuple[Plan, np.ndarray]:
            some = batches[number]
            made = _descend(arena, labels[some], relabel[some])
            for table, rows in zip(*map(jax.tree.leaves, (found, made)), strict=True):
                table[some] = rows
            return found

        plans = Plan(np.zeros((STARTS, budget.edges, 2), np.int32), labels.astype(np.int32))
        saved = Checkpoint(checkpoint, "greedy", setup)
        found = saved.loop(
            descend,
            (plans, np.zeros(STARTS, np.float32)),
            len(batches),
            lambda count: bar.update(count * steps // len(batches)),
        )
        poison, _ = best_poison(setup, arena, *best_plan(setup, arena, *found))
    return AttackResult(poison=poison, steps=steps, search_seconds=saved.run_seconds)
