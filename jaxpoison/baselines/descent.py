"""Gradient greedy on the fast surrogate: the strongest attack here that does not learn."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxpoison.graph import strides
from jaxpoison.graph.arena import USUAL_BATCH, Arena, Plan, Setup
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.result import AttackResult
from jaxpoison.graph.selection import best_plan, best_poison
from jaxpoison.graph.standing import Standing
from jaxpoison.parallel.devices import spread, whole
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Checkpoint, Folder

STARTS = 24


def _steepest(arena: Arena, now: Standing) -> tuple[Array, ...]:
    """The edge of largest gradient, and the label of largest gradient for its injected end."""
    budget = arena.budget
    gains = now.influence.edge_gains(now.edits, now.fit, slice(budget.real, None))
    source, partner = budget.best_edge(now.edits, gains)
    legal = budget.open_labels(now.labels, source - budget.real, arena.task.num_classes)
    label = jnp.where(legal, now.influence.adjoint.two[:, source], -jnp.inf).argmax()
    return source - budget.real, partner, label


def _steepest_edge(weights: None, arena: Arena, now: Standing, pace: Array) -> tuple[Array, ...]:
    """A `strides.Chooser` that keeps the labels."""
    node, partner, _ = _steepest(arena, now)
    return node, partner, now.labels[node]


def _descend(arena: Arena, labels: Array, relabel: Array) -> tuple[Plan, Array]:
    """Add the edge of largest gradient, refit, and repeat; return the plan and its objective."""

    def step(now: Standing, _: None) -> tuple[Standing, None]:
        node, partner, label = _steepest(arena, now)
        labels = now.labels.at[node].set(jnp.where(relabel, label, now.labels[node]))
        edits = now.edits.add(arena.budget.real + node, partner)
        return Standing.of(arena, edits, labels, now), None

    last, _ = jax.lax.scan(step, Standing.first(arena, labels), length=arena.budget.edges)
    return last.outcome(arena)


@jax.jit
def _descend_each(arena: Arena, labels: Array, relabel: Array) -> tuple[Plan, Array]:
    return whole(spread(_descend, arena)(labels, relabel))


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


def _side_by_side(setup: Setup) -> int:
    """The starts share nothing, so an accelerator may take them all at once."""
    is_wide = jax.default_backend() != "cpu" and setup.batch == USUAL_BATCH
    return STARTS if is_wide else setup.batch


def _from_every_start(
    setup: Setup, arena: Arena, saved: Checkpoint, on_steps: Callable[[int], Any]
) -> tuple[Plan, np.ndarray]:
    labels, relabel = _starts(setup, arena)
    batches = np.array_split(np.arange(STARTS), math.ceil(STARTS / _side_by_side(setup)))

    def descend(number: int, found: tuple[Plan, np.ndarray]) -> tuple[Plan, np.ndarray]:
        some = batches[number]
        made = _descend_each(arena, labels[some], relabel[some])
        for table, rows in zip(*map(jax.tree.leaves, (found, made)), strict=True):
            table[some] = rows
        return found

    plans = Plan(np.zeros((STARTS, setup.budget.edges, 2), np.int32), labels.astype(np.int32))
    return saved.loop(
        descend,
        (plans, np.zeros(STARTS, np.float32)),
        len(batches),
        lambda count: on_steps(count * STARTS * setup.budget.edges // len(batches)),
    )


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
    steps = (setup.long_episodes if setup.budget.groups else STARTS) * setup.budget.edges
    pairs = 8 * _side_by_side(setup) * setup.budget.pairs
    setup.require_room("greedy", {"lower ratio, or use nipa": pairs})
    with progress_bar("greedy", steps, progress) as bar:
        arena, saved = setup.arena(), Checkpoint(checkpoint, "greedy", setup)
        if setup.budget.groups:
            labels = np.asarray(arena.first_labels)[arena.labels_by_size()[: setup.long_episodes]]
            found = strides.play(arena, _steepest_edge, None, labels, saved, bar.update)
        else:
            found = _from_every_start(setup, arena, saved, bar.update)
        poison, _ = best_poison(setup, arena, *best_plan(setup, arena, *found))
    return AttackResult(poison=poison, steps=steps, search_seconds=saved.run_seconds)
