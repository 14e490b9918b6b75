"""Adding and removing edges: which flips are legal, and which look best."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison.flips.problem import Candidates, FlipProblem, Flips, State
from jaxpoison.graph.data.similarity import Measure, Similarity, from_products
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.sparse import Matrix, features_to_device
from jaxpoison.graph.surrogate.local import Change, Nodes, after_flip, correctness, training_effect

# Set by hand: the partners in the sample that ranks the sources, the sources, and the partners for
# each. At test time each is costlier to rate, but is rated better.
SHORTLIST, SHORTLIST_AT_TEST = (32, 24, 32), (8, 8, 16)
# The device adds in another order than a defence does, so cosines must clear the limit by this.
ROUNDING = 1e-5
MOST_EXACT_NUMBERS = 2**22  # sources times classes times nodes
SHARPENING = 0.1  # of the temperature at the ends of an edge, at test time
WORST = -1e30  # below any gain, but above the -inf of a node that may not be a source


class SimilarEnds(struct.PyTreeNode):
    """The least similarity that the two ends of an added edge need."""

    rows: Matrix  # [features, nodes]
    counts: Array
    least: Array
    measure: Measure = struct.field(pytree_node=False)

    @classmethod
    def of(cls, similarity: Similarity, least: float) -> Self:
        rows = features_to_device(sp.csr_array(similarity.rows), len(similarity.counts))
        least += ROUNDING * abs(least) * (similarity.measure == "cosine")
        return cls(rows, jnp.asarray(similarity.counts), jnp.float32(least), similarity.measure)

    def admits(self, nodes: Array) -> Array:
        """`[nodes, all nodes]`."""
        with jax.default_matmul_precision("highest"):
            products = (jax.nn.one_hot(nodes, len(self.counts)) @ self.rows.T) @ self.rows
        counts = self.counts[nodes, None] + self.counts[None]
        return from_products(self.measure, products, counts) >= self.least


class EdgeRules(struct.PyTreeNode):
    """Limits by node. The arrays are NumPy's on the host, and JAX's in a search."""

    sources: Any  # the nodes at which a flip may start
    room: Any  # the most flips at each
    is_direct: bool = struct.field(pytree_node=False)  # the sources are the targets

    def allow(self, ends: tuple[Any, Any], removes: Any, admitted: Any, now: tuple) -> Any:
        """For pairs that are not flipped yet. `now` is each node's edges and flips so far."""
        (source, partner), (edges, used) = ends, now
        has_room, has_spare = used < self.room, edges > 1
        can_remove = removes & has_spare[source] & has_spare[partner]
        allowed = (can_remove | (admitted & ~removes)) & has_room[source] & has_room[partner]
        # An edge between two targets would count against both their budgets.
        return allowed & (~self.sources[partner] if self.is_direct else source != partner)


class EdgeMoves(struct.PyTreeNode):
    rules: EdgeRules
    limits: tuple[SimilarEnds, ...]

    def applied(self, task: Task, flips: Flips) -> Task:
        weights = jnp.where(flips.removes, -1.0, 1.0)
        return task.replace(edits=task.adjacency.edits(flips.pairs, weights))

    def candidates(self, problem: FlipProblem, task: Task, state: State) -> Candidates:
        nodes, flips = len(task.edits.degree), state.flips
        sources = self._sources(problem, task, state)
        own = jax.nn.one_hot(sources, nodes)
        linked = task.adjacency.neighbour_sum(task.edits, own) > 0.5
        rows = jnp.full(nodes + 1, len(sources)).at[sources].set(jnp.arange(len(sources)))
        is_new = jnp.ones_like(linked).at[rows[flips.pairs], flips.pairs[:, ::-1]]
        used = jnp.zeros(nodes).at[flips.pairs].add(1, mode="drop")
        ends = sources[:, None], jnp.arange(nodes)[None]
        legal = self.rules.allow(ends, linked, self._admits(sources), (task.edits.degree - 1, used))
        legal &= is_new.set(False, mode="drop") & self.rules.sources[sources, None]
        gains = state.influence.edge_gains(task.edits, state.fit, sources, linked=linked)
        count = min(_shortlist(problem)[2], nodes)
        promise = gains + jnp.where(linked, 0, _bends_of_adding(problem, task, state, sources))
        partners = jax.lax.top_k(jnp.where(legal, promise, -jnp.inf), count)[1]
        gains, legal, removes = (
            jnp.take_along_axis(each, partners, axis=1) for each in (gains, legal, linked)
        )
        pairs = jnp.stack(jnp.broadcast_arrays(sources[:, None], partners), axis=2)
        if model := problem.surrogate.model:
            flat = pairs.reshape(-1, 2), (removes & legal).ravel()
            gains = model.gains(task.edits, *flat, problem.objective, state.smoothing.temperature)
            gains = gains.reshape(legal.shape)
        bends, traits = _at_the_ends(problem, task, state, pairs, removes & legal)
        gains = jnp.concatenate([jnp.where(legal, gains, 0)[..., None], bends], axis=2)
        return Candidates(pairs, pairs, removes, legal, gains * legal[..., None], traits)

    def _sources(self, problem: FlipProblem, task: Task, state: State) -> Array:
        nodes = len(task.edits.degree)
        key = jax.random.fold_in(jax.random.key(0), state.flips.count)
        sample = jax.random.randint(key, (_shortlist(problem)[0],), 0, nodes)
        if problem.targets is not None and not self.rules.is_direct:
            # A link to a target matters most, and a few targets are unlikely to be drawn.
            sample = sample.at[::2].set(problem.targets[sample[::2] % len(problem.targets)])
        gains = state.influence.edge_gains(task.edits, state.fit, sample)
        gains += _bends_of_adding(problem, task, state, sample)
        promise = jnp.where(self._admits(sample), gains, WORST).max(axis=0)
        used = jnp.zeros(nodes).at[state.flips.pairs].add(1, mode="drop")
        is_open = self.rules.sources & ~state.closed & (used < self.rules.room)
        count = min(_shortlist(problem)[1], nodes)
        return jax.lax.top_k(jnp.where(is_open, promise, -jnp.inf), count)[1]

    def _admits(self, nodes: Array) -> Array:
        admitted = jnp.ones((1, 1), bool)
        for limit in self.limits:
            admitted &= limit.admits(nodes)
        return admitted


def _shortlist(problem: FlipProblem) -> tuple[int, int, int]:
    sample, sources, partners = SHORTLIST_AT_TEST if problem.surrogate.frozen else SHORTLIST
    return sample, max(sources, 2 * problem.per_refit), max(partners, problem.per_refit)


def _correctness(
    problem: FlipProblem, state: State, beliefs: Array, now: Array, after: Array
) -> Change:
    soft = correctness(beliefs, state.smoothing.temperature, now, after)
    if not problem.surrogate.frozen:
        return soft
    # A trained model's scores are known exactly, so at the ends they need less softening.
    sharp = correctness(beliefs, SHARPENING * state.smoothing.temperature, now, after)
    return sharp._replace(bend=soft.bend + (sharp.now - sharp.after) - (soft.now - soft.after))


def _bends_of_adding(problem: FlipProblem, task: Task, state: State, sources: Array) -> Array:
    """`[sources, nodes]` at test time, when most of the gain is in turning an edge's own ends.

    The gradient cannot see that one edge turns a confident node of few neighbours.
    """
    fit, degree, beliefs = state.fit, task.edits.degree, problem.objective.beliefs
    if not problem.surrogate.frozen or len(sources) * fit.hop2.size > MOST_EXACT_NUMBERS:
        return jnp.zeros(())

    def at(own: Nodes, other: Nodes) -> Array:
        after = after_flip(fit, degree, own, other)
        return _correctness(problem, state, beliefs[:, own], fit.hop2[:, own], after).bend

    return jax.vmap(lambda node: at(node, slice(None)) + at(slice(None), node))(sources[:, None])


def _at_the_ends(
    problem: FlipProblem, task: Task, state: State, pairs: Array, removes: Array
) -> tuple[Array, Array]:
    """What the first order misses at each flip's two ends, and the ends' traits."""
    degree, fit, adjoint = task.edits.degree, state.fit, state.influence.adjoint
    flip = pairs.ravel(), pairs[..., ::-1].ravel(), removes.repeat(2)
    nodes, score = flip[0], after_flip(fit, degree, *flip)
    beliefs, now = problem.objective.beliefs[:, nodes], fit.hop2[:, nodes]
    correct = _correctness(problem, state, beliefs, now, score)
    labels = jnp.full(len(degree), -1).at[task.idx_train].set(task.train_labels)[nodes]
    effect = training_effect(
        jax.nn.one_hot(labels, task.num_classes, axis=0),
        (now, adjoint.hop2[:, nodes]),
        (score, after_flip(adjoint, degree, *flip)),
    )
    bends = [correct.bend, effect.bend * (labels >= 0)]
    novelty = problem.surrogate.novelty[1, flip[1]] / degree[nodes] / degree[flip[1]]
    traits = [
        correct.now,
        2 * (correct.now - correct.after),
        2 * jax.lax.rsqrt(degree[nodes]),
        jnp.arcsinh(novelty / state.smoothing.penalty) * (labels >= 0),
        labels >= 0,
        flip[2],
    ]
    return _by_flip(bends, removes.shape), _by_flip(traits, removes.shape)


def _by_flip(columns: list[Array], shape: tuple[int, ...]) -> Array:
    """`[sources, choices, features]`, with the source's features before the partner's."""
    return jnp.stack(columns, axis=1, dtype=jnp.float32).reshape(*shape, -1)
