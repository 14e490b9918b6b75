"""Gradient greedy on the fast surrogate: the strongest attack here that does not learn."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from tqdm import tqdm

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.seeding import host_rng
from jaxpoison._utils.sharding import replicate, sharded_vmap
from jaxpoison.graph.attacks import grouped_search
from jaxpoison.graph.attacks.attacker import USUAL_BATCH
from jaxpoison.graph.attacks.context import AttackContext, injection_attack
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState, Start
from jaxpoison.graph.attacks.selection import Judges, with_features

STARTS = 24  # three batches: one label fixed, one label free to change, and random labels


def _steepest(problem: InjectionProblem, now: SearchState) -> tuple[Array, ...]:
    """The edge of largest gradient, and the label of largest gradient for its injected end."""
    budget = problem.budget
    gains = now.influence.edge_gains(now.edits, now.fit, slice(budget.real, None))
    source, partner = budget.best_edge(now.edits, gains)
    if problem.surrogate.model:
        gains = now.partner_gains(problem, source)
        partner = jnp.where(budget.partners(now.edits, source), gains, -jnp.inf).argmax()
    legal = budget.open_labels(now.labels, source - budget.real, problem.task.num_classes)
    label = jnp.where(legal, now.influence.adjoint.hop2[:, source], -jnp.inf).argmax()
    return source - budget.real, partner, label


def _steepest_edge(problem: InjectionProblem, now: SearchState) -> tuple[Array, ...]:
    """A `grouped_search.Chooser` that keeps the labels."""
    node, partner, _ = _steepest(problem, now)
    return node, partner, now.labels[node]


def _descend(problem: InjectionProblem, start: Start, relabel: Array) -> tuple[Plan, Array]:
    """Add the edge of largest gradient, refit, and repeat; return the plan and its objective."""

    def step(now: SearchState, _: None) -> tuple[SearchState, None]:
        node, partner, label = _steepest(problem, now)
        labels = now.labels.at[node].set(jnp.where(relabel, label, now.labels[node]))
        edits = now.edits.add(problem.budget.real + node, partner)
        return SearchState.of(problem, edits, labels, now), None

    last, _ = jax.lax.scan(step, SearchState.first(problem, start), length=problem.budget.edges)
    return last.outcome(problem)


@jax.jit
def _descend_each(problem: InjectionProblem, start: Start, relabel: Array) -> tuple[Plan, Array]:
    return replicate(sharded_vmap(_descend, problem)(start, relabel))


def _starts(context: AttackContext, problem: InjectionProblem) -> tuple[np.ndarray, np.ndarray]:
    """Each large class as the one label, fixed and then free to change; the rest random."""
    single = problem.labels_by_size()[: STARTS // 3]
    shape = STARTS, context.budget.nodes
    rng, pool = host_rng(context.search_key), context.budget.label_pool
    labels = rng.integers(problem.task.num_classes, size=shape)
    if pool is not None:
        labels = rng.permuted(np.broadcast_to(pool, shape), axis=1)
    labels[: 2 * len(single)] = np.asarray(problem.first_labels)[np.tile(single, 2)]
    return labels, np.arange(STARTS) >= len(single)


def _side_by_side(context: AttackContext) -> int:
    """The starts share nothing, so an accelerator may take them all at once."""
    is_wide = jax.default_backend() != "cpu" and context.batch == USUAL_BATCH
    return STARTS if is_wide else context.batch


def _from_every_start(
    context: AttackContext, problem: InjectionProblem, saved: Checkpoint, bar: tqdm
) -> tuple[Plan, np.ndarray]:
    labels, relabel = _starts(context, problem)
    batches = np.array_split(np.arange(STARTS), math.ceil(STARTS / _side_by_side(context)))

    def descend(number: int, found: tuple[Plan, np.ndarray]) -> tuple[Plan, np.ndarray]:
        some = batches[number]
        starts = problem.fresh_starts(labels[some])
        made = _descend_each(problem, starts, relabel[some])
        for table, rows in zip(*map(jax.tree.leaves, (found, made)), strict=True):
            table[some] = rows
        return found

    def on_batches(count: int) -> None:
        bar.update(count * STARTS * context.budget.edges // len(batches))

    plans = Plan(np.zeros((STARTS, context.budget.edges, 2), np.int32), labels.astype(np.int32))
    return saved.loop(descend, (plans, np.zeros(STARTS, np.float32)), len(batches), on_batches)


@injection_attack
def greedy(context: AttackContext, progress: bool, checkpoint: Folder) -> AttackResult:
    """Add the edge of largest gradient through the linear surrogate, refit, and repeat.

    It starts from several labellings, and fresh models choose among the results as for NIPA.
    """
    steps = (context.long_episodes if context.budget.groups else STARTS) * context.budget.edges
    pairs = 8 * _side_by_side(context) * context.budget.pairs
    context.require_room("greedy", {"lower ratio, or use nipa": pairs})
    with progress_bar("greedy", steps, progress) as bar:
        problem, saved = context.problem(), Checkpoint(checkpoint, "greedy", context)
        if context.budget.groups:
            largest = problem.labels_by_size()[: context.long_episodes]
            labels, choose = np.asarray(problem.first_labels)[largest], Partial(_steepest_edge)
            starts = problem.fresh_starts(labels)
            found = grouped_search.play(problem, choose, starts, saved, bar)
        else:
            found = _from_every_start(context, problem, saved, bar)
        judges = Judges(context)
        judges.consider(*found, context.cfg.finalists)
        poison = with_features(context, judges.best).poison
    return AttackResult(poison=poison, steps=steps, search_seconds=saved.run_seconds)
