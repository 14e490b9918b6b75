"""The score oracle: a local refit of a target's entities, their partners and its relation's vector.

It descends the victim's own loss on the facts around the target. All else stays fixed, and the
random negatives of training are replaced by their mean and variance.
"""

import functools
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.scoring import Embeddings, Model, Relation
from jaxpoison.kg.models.update import size_penalty, softmax_loss
from jaxpoison.kg.models.victim import Victim

# The constants here are set by hand; benchmarks/oracle.py compares the oracle with retraining.
SAMPLE = 1024
# Under a distance, training leaves a fact wherever it is first satisfied. So the refit goes on from
# the trained rows, in steps that are a share of the victim's first Adagrad step.
DISTANCE_ITERATIONS, DISTANCE_STEP = 10, 0.3
# Under a product, an entity ends as a blend of all its facts. So the refit starts from zero and
# runs until it settles, in steps measured against the loss's curvature. The heavier penalty stands
# in for training's early stop.
PRODUCT_ITERATIONS, PRODUCT_STEP, PRODUCT_PENALTY = 24, 7.5, 4.0


class LocalFacts(NamedTuple):
    """Facts around one target, each seen from its head (side 0) or its tail (side 1)."""

    side: Array | np.ndarray
    directed_relation: Array | np.ndarray
    partner: Array | np.ndarray
    weight: Array | np.ndarray  # how many facts this one stands for; 0 for padding


class Refit(NamedTuple):
    anchors: Array  # [2, dim]: the target's head and tail
    shifts: Array  # [facts, dim]: how far each partner has moved
    vector_shift: Array  # how far the vector of the target's relation has moved


class Oracle(struct.PyTreeNode):
    model: Model = struct.field(pytree_node=False)
    tables: Embeddings
    degrees: Array
    relation_counts: Array
    means: Array  # [relations, dim]: of all entities, as each relation sees them
    variances: Array
    offset: Array  # makes the two moments match the log-sum-exp over real negatives
    step: Array
    max_step: Array  # a typical entity's length, which no step exceeds
    penalty: Array
    relation_rate_ratio: Array  # the victim's learning rate for relations, over that for entities

    @classmethod
    def of(cls, rng: np.random.Generator, victim: Victim, kg: KnowledgeGraph) -> Self:
        model, tables = victim.model, victim.embeddings
        # An Optax schedule or optimiser has no one step size, so the default stands in for it.
        training: Any = victim.training.numeric(victim.kind)
        negatives = rng.integers(len(kg.entities), size=SAMPLE)
        facts = rng.choice(kg.train, SAMPLE // 4)
        means, variances, offset, curvature, max_step = _summarise(model, tables, negatives, facts)
        if model.by_distance:
            step = DISTANCE_STEP * training.learning_rate * math.sqrt(training.dim)
            penalty = training.penalty
        else:
            step, penalty = PRODUCT_STEP / float(curvature), PRODUCT_PENALTY * training.penalty
        offset = float(offset) + math.log(training.negatives)
        ratio = training.relation_rate / training.learning_rate
        counts = (jnp.asarray(each, jnp.float32) for each in (kg.degrees, kg.relation_counts))
        numbers = jnp.array([offset, step, float(max_step), penalty, ratio], jnp.float32)
        return cls(model, tables, next(counts), next(counts), means, variances, *numbers)

    def score(self, target: Array, facts: LocalFacts) -> Array:
        """The score of `target` after a refit to `facts`, its own and any added ones."""
        model, (entities, all_relations), count = self.model, self.tables, len(self.means)
        relation_ids = facts.directed_relation % count
        directions = 1.0 - 2 * (facts.directed_relation >= count)
        relations, own_relation = all_relations.take(relation_ids), all_relations.take(target[1])
        fixed = (directions, self.means[relation_ids], self.variances[relation_ids])
        ends, weight = target[::2], jnp.asarray(facts.weight)[:, None]
        # The two ends of a loop are one row, the first.
        distinct = jnp.int32(ends[0] != ends[1])
        is_anchor = jax.nn.one_hot(facts.side * distinct, 2)
        is_partner = (facts.partner[:, None] == ends[None]) * jnp.array([[1.0, distinct]])
        is_own = (relation_ids == target[1])[:, None]
        free = 1 - is_partner.sum(axis=1, keepdims=True)
        anchor_count = jnp.maximum((is_anchor + is_partner).T @ weight, 1)
        partner_count = self.degrees[facts.partner][:, None] + 1
        relation_count = self.relation_counts[target[1]] + 1
        gradients = jax.vmap(jax.grad(self._loss, (0, 1, 2)))

        @jax.checkpoint
        def iterate(now: Refit, _: None) -> tuple[Refit, None]:
            anchors = _select(is_anchor, now.anchors)
            partners = _select(is_partner, now.anchors)
            partners += free * (entities[facts.partner] + now.shifts)
            moved = relations._replace(vector=relations.vector + is_own * now.vector_shift)
            on_anchor, on_partner, on_relation = gradients(anchors, partners, moved, *fixed)
            grad = (is_anchor * weight).T @ on_anchor + (is_partner * weight).T @ on_partner
            relation_grad = self.relation_rate_ratio * (is_own * weight).T @ on_relation.vector
            return Refit(
                now.anchors - self._move(grad, anchor_count),
                now.shifts - self._move(jnp.minimum(weight, 1) * on_partner, partner_count),
                now.vector_shift - self._move(relation_grad, relation_count),
            ), None

        start = Refit(
            entities[ends] * model.by_distance,
            jnp.zeros((len(weight), entities.shape[1])),
            jnp.zeros_like(own_relation.vector[None]),
        )
        iterations = DISTANCE_ITERATIONS if model.by_distance else PRODUCT_ITERATIONS
        (anchors, _, vector_shift), _ = jax.lax.scan(iterate, start, length=iterations)
        shifted = own_relation._replace(vector=own_relation.vector + vector_shift[0])
        return model.score(anchors[0], shifted, anchors[distinct])

    def _move(self, grad: Array, facts: Array) -> Array:
        """The more facts a row is in, the less any one of them moves it."""
        move = grad * self.step * (jax.lax.rsqrt(facts) if self.model.by_distance else 1 / facts)
        return move * jax.lax.rsqrt(1 + jnp.square(move / self.max_step).sum(axis=1, keepdims=True))

    def _loss(
        self, anchor: Array, partner: Array, relation: Relation, direction: Array, *summary: Array
    ) -> Array:
        model, vector = self.model, relation.vector
        near, far = map(relation.project, (anchor, partner))
        queries = model.move(near, vector, direction), model.move(far, vector, -direction)
        true = model.compare(queries[0], far)
        false = (self.offset + model.negatives_score(query, *summary) for query in queries)
        sizes = size_penalty(model, anchor) + size_penalty(model, partner)
        return sum(softmax_loss(true, each) for each in false) + self.penalty * sizes


def _select(choices: Array, anchors: Array) -> Array:
    """`choices @ anchors`, in a form that fuses with its neighbours."""
    return choices[:, :1] * anchors[:1] + choices[:, 1:] * anchors[1:]


@functools.partial(jax.jit, static_argnums=0)
def _summarise(model: Model, tables: Embeddings, sample: Array, facts: Array) -> tuple[Array, ...]:
    negatives = tables.entities[sample]

    def moments(relation: Relation) -> tuple[Array, Array]:
        return model.summarise(relation.project(negatives))

    means, variances = jax.lax.map(moments, tables.relations)

    def probe(fact: Array) -> tuple[Array, Array]:
        relation = tables.relations.take(fact[1])
        query = model.query(tables.entities[fact[0]], relation, 1.0)
        scores = model.compare_all(query[None], relation.project(negatives))
        real = jax.nn.logsumexp(scores) - jnp.log(len(negatives))
        gap = real - model.negatives_score(query, means[fact[1]], variances[fact[1]])
        slope = jax.grad(model.compare, 1)(query, relation.project(tables.entities[fact[2]]))
        return gap, jnp.square(slope).sum()

    max_step = jnp.median(jnp.linalg.norm(negatives, axis=1))
    gaps, squares = jax.lax.map(probe, facts)
    return means, variances, jnp.median(gaps), jnp.median(squares), max_step
