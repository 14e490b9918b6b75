"""Whole episodes under several smoothings, and then rounds that refine the best poison."""

import functools
import itertools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from tqdm import tqdm

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.seeding import host_rng
from jaxpoison._utils.sharding import replicate, shard, sharded_vmap, to_host
from jaxpoison.flips.context import FlipContext
from jaxpoison.flips.edge_moves import SHORTLIST
from jaxpoison.flips.problem import Candidates, FlipProblem, Flips, State
from jaxpoison.flips.result import FlipResult
from jaxpoison.graph.attacks.attacker import USUAL_BATCH
from jaxpoison.graph.attacks.problem import Smoothing
from jaxpoison.graph.attacks.selection import SMALLEST_GAIN, Judges, younger_half
from jaxpoison.graph.models.victim import Defended, trained_scores

# Multiples of the config's temperature and penalty: for the fresh episodes, and then of the best
# poison's own. Chosen by the attacker's objective on Cora-ML, Citeseer and synthetic graphs.
FIRST = Smoothing(np.array([1.2, 1.0, 1.1, 1.6]), np.array([2.0, 1.0, 5.0, 1.0]))
# A target is often far from the boundary, where only a warmer softmax sees it.
FIRST_FOR_TARGETS = Smoothing(np.array([2.0, 1.2, 3.0, 2.0]), np.array([1.0, 2.0, 1.5, 3.0]))
STEPS = Smoothing(np.array([1.0, 0.8, 1.3, 1.1]), np.array([1.0, 2.0, 1.0, 0.55]))
# The most refining rounds, which fall with the batch on a large graph.
REFINING_ROUNDS = 5
PATIENCE = 2  # rounds in a row that may fail to pay
PARTS = 20  # of an episode, between which it may be saved
Starts = tuple[Flips, Smoothing]
# From the shortlisted flips to a value for each. It is a pytree, so that its weights are traced.
Valuer = Callable[[FlipProblem, State, Candidates], Array]


def _estimated_gain(problem: FlipProblem, state: State, found: Candidates) -> Array:
    return found.gains.sum(axis=2)


def greedy(context: FlipContext, progress: bool, checkpoint: Folder) -> FlipResult:
    """Make the flip of largest gradient through the linear surrogate, refit, and repeat.

    It does so at several settings of the surrogate, and fresh models choose among the results.
    """
    with progress_bar(context.threat, 0, progress) as bar:
        return search(context, Partial(_estimated_gain), bar, checkpoint)


def require_room(context: FlipContext) -> None:
    sources = max(SHORTLIST[1], 2 * context.per_refit)
    numbers = context.graph.num_nodes * (40 * len(context.graph.classes) + 6 * sources)
    needs = {"lower flips, or use fewer nodes": 4.0 * _batch(context) * numbers}
    context.require_room(context.threat, needs)


def fresh_starts(context: FlipContext) -> Starts:
    blank = Flips.of(np.zeros((0, 2)), np.zeros(0), context.slots, context.graph.num_nodes)
    own = Smoothing(context.cfg.temperature, float(context.problem.surrogate.penalty))
    return _starts(
        [blank] * _batch(context), own, FIRST_FOR_TARGETS if context.cfg.targets else FIRST
    )


def search(context: FlipContext, value: Valuer, bar: tqdm, checkpoint: Folder) -> FlipResult:
    require_room(context)
    judges, rng, starts = Judges(context), host_rng(context.search_key), fresh_starts(context)
    batch, steps, seconds, failures = _batch(context), 0, 0.0, 0
    bar.reset(0)
    for _ in range(1 + (context.slots > 1) * (REFINING_ROUNDS * context.batch // USUAL_BATCH)):
        bar.total = steps = steps + int((context.slots - starts[0].count).sum())
        saved = Checkpoint(checkpoint, context.threat, context, jax.tree.leaves(value), starts)
        played = _play(context, value, starts, saved, bar), starts[1]
        before = judges.best.merit if judges.finalists else -np.inf
        each = (jax.tree.map(operator.itemgetter(number), played) for number in range(batch))
        judges.judge([(flips, context.result(flips).poison, it) for flips, it in each])
        best, seconds = judges.best, seconds + saved.run_seconds
        failures = 0 if best.merit > before + SMALLEST_GAIN else failures + 1
        if failures == PATIENCE:
            break
        halves = [_younger_half(rng, best.plan, context.graph.num_nodes) for _ in range(batch)]
        starts = _starts(halves, best.smoothing, STEPS)
    return context.result(judges.best.plan, steps=steps, search_seconds=seconds)


def _batch(context: FlipContext) -> int:
    """At test time the penalty plays no part, and the temperature hardly any."""
    return (
        1
        if context.cfg.stage == "test"
        else max(len(FIRST.penalty) * context.batch // USUAL_BATCH, 1)
    )


def _starts(logs: list[Flips], smoothing: Smoothing, factors: Smoothing) -> Starts:
    scaled = jax.tree.map(lambda it, by: np.float32(it * by[: len(logs)]), smoothing, factors)
    return jax.tree.map(lambda *leaves: np.stack(leaves), *logs), scaled


def _younger_half(rng: np.random.Generator, flips: Flips, nodes: int) -> Flips:
    kept = younger_half(rng, slots := len(flips.pairs))
    return Flips.of(flips.pairs[kept], flips.removes[kept], slots, nodes)


def _play(
    context: FlipContext, value: Valuer, starts: Starts, saved: Checkpoint, bar: tqdm
) -> Flips:
    problem = replicate(context.problem)
    first, slots = int(starts[0].count[0]), problem.slots

    def part(number: int, states: State) -> State:
        states, before = shard(states), None
        while True:
            counts, closed = to_host(_progress(states))
            if (counts.min() - first) * PARTS >= (number + 1) * (slots - first):
                return states if before is None else _corrected(context, states)
            if before == (now := counts.sum() + closed):
                raise context.unspendable(int(counts.min()))
            states, before = _advance(value, problem, states), now

    steps = len(starts[0].count) * (slots - first)
    updates = iter(np.diff(np.arange(PARTS + 1) * steps // PARTS))

    def on_parts(count: int) -> None:
        bar.update(int(sum(itertools.islice(updates, count))))

    return to_host(saved.loop(part, _begin(problem, *starts), PARTS, on_parts).flips)


def _corrected(context: FlipContext, states: State) -> State:
    """With the surrogate's scores set right by a model that cannot run in the search."""
    if states.correction is None or context.gives_only_labels:
        return states
    logs, scores, victim = to_host(states.flips), [], context.cfg.model
    victim = Defended(victim, context.cfg.evade) if context.cfg.evade else victim
    for number, count in enumerate(logs.count):
        flips = Flips(logs.pairs[number, :count], logs.removes[number, :count], count)
        graph = context.result(flips).poison.apply(context.graph)
        scores.append(
            context.standardised(trained_scores(context.judge_key[None], graph, victim)[0])
        )
    true = shard(np.stack(scores))
    correction = states.correction + true - states.fit.hop2
    return states.replace(fit=states.fit.replace(hop2=jnp.asarray(true)), correction=correction)


@jax.jit
def _progress(states: State) -> tuple[Array, Array]:
    return replicate((states.flips.count, states.closed.sum()))


@jax.jit
def _begin(problem: FlipProblem, flips: Flips, smoothing: Smoothing) -> State:
    return shard(sharded_vmap(FlipProblem.refit, problem)(flips, smoothing))


@functools.partial(jax.jit, donate_argnames="states")
def _advance(value: Valuer, problem: FlipProblem, states: State) -> State:
    def one(value: Valuer, problem: FlipProblem, state: State) -> State:
        found = problem.candidates(state)
        return problem.advance(state, found, value(problem, state, found))

    return shard(sharded_vmap(one, value, problem)(states))
