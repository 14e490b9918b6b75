"""The score oracle: a local refit of a target's two entities and of those linked to them.

It descends the victim's own loss on the facts around the target. Relations stay fixed, and the
random rivals of training are replaced by their mean and variance.
"""

import functools
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.descent import size_penalty, softmax_loss
from jaxpoison.kg.neighbourhood import Springs
from jaxpoison.kg.scoring import Embeddings, Model, Relation
from jaxpoison.kg.victim import Victim

ITERATIONS = 10
SAMPLE = 1024
# Step sizes, as shares of the victim's first Adagrad step and of one over the loss's curvature.
DISTANCE_STEP, PRODUCT_STEP = 0.3, 3.0


class Oracle(struct.PyTreeNode):
    model: Model = struct.field(pytree_node=False)
    tables: Embeddings
    degrees: Array
    means: Array  # [relations, dim]: of all entities, as each relation sees them
    variances: Array
    offset: Array  # makes the two moments match the log-sum-exp over real rivals
    step: Array
    reach: Array  # a typical entity's length, which no step exceeds
    penalty: Array

    @classmethod
    def of(cls, rng: np.random.Generator, victim: Victim, kg: KnowledgeGraph) -> Self:
        model, tables = victim.model, victim.embeddings
        training: Any = victim.training
        rivals, facts = (
            rng.integers(len(kg.entities), size=SAMPLE),
            rng.choice(kg.train, SAMPLE // 4),
        )
        means, variances, offset, curvature, reach = _summarise(model, tables, rivals, facts)
        step = (
            DISTANCE_STEP * training.learning_rate * math.sqrt(training.dim)
            if model.by_distance
            else PRODUCT_STEP / float(curvature)
        )
        offset = float(offset) + math.log(training.negatives)
        numbers = jnp.array([offset, step, float(reach), training.penalty], jnp.float32)
        return cls(model, tables, jnp.asarray(kg.degrees, jnp.float32), means, variances, *numbers)

    def score(self, target: Array, springs: Springs) -> Array:
        """The score of `target` after a refit to `springs`, its own facts and any added ones."""
        model, entities, count = self.model, self.tables.entities, len(self.means)
        relation_ids, directions = springs.way % count, 1.0 - 2 * (springs.way >= count)
        relations = self.tables.relations.take(relation_ids)
        crowds = (self.means[relation_ids], self.variances[relation_ids])
        ends, weight = target[::2], jnp.asarray(springs.weight)
        is_anchor = jax.nn.one_hot(jnp.where(ends[0] == ends[1], 0, springs.side), 2)
        is_partner = jnp.float32(springs.partner[:, None] == ends[None]) * jnp.array(
            [[1, ends[0] != ends[1]]]
        )
        free = 1 - is_partner.sum(axis=1, keepdims=True)
        load = jnp.maximum(weight @ (is_anchor + is_partner), 1)[:, None]
        partner_load = self.degrees[springs.partner][:, None] + 1
        gradients = jax.vmap(jax.grad(self._loss, (0, 1)))

        @jax.checkpoint
        def iterate(moving: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            anchors, shifts = moving
            partners = free * (entities[springs.partner] + shifts) + _spread(is_partner, anchors)
            on_anchor, on_partner = gradients(
                _spread(is_anchor, anchors), partners, relations, directions, *crowds
            )
            force = (is_anchor.T * weight[None]) @ on_anchor + (
                is_partner.T * weight[None]
            ) @ on_partner
            pull = jnp.minimum(weight, 1)[:, None] * on_partner
            return (
                anchors - self._move(force, load),
                shifts - self._move(pull, partner_load),
            ), None

        # Under a distance, training stops wherever a fact is satisfied, so the refit starts from
        # there. Under a product, an entity ends as a blend of all its facts, so it starts afresh.
        start = entities[ends] * model.by_distance
        shifts = jnp.zeros((len(weight), entities.shape[1]))
        (anchors, _), _ = jax.lax.scan(iterate, (start, shifts), length=ITERATIONS)
        tail = jnp.where(ends[0] == ends[1], anchors[0], anchors[1])
        return model.score(anchors[0], self.tables.relations.take(target[1]), tail)

    def _move(self, force: Array, facts: Array) -> Array:
        """The more facts an entity is in, the less any one of them moves it."""
        move = force * self.step * (jax.lax.rsqrt(facts) if self.model.by_distance else 1 / facts)
        return move * jax.lax.rsqrt(1 + jnp.square(move / self.reach).sum(axis=1, keepdims=True))

    def _loss(
        self, anchor: Array, partner: Array, relation: Relation, direction: Array, *crowd: Array
    ) -> Array:
        model, seen = self.model, (relation.project(anchor), relation.project(partner))
        queries = [
            model.move(end, relation.vector, way)
            for end, way in zip(seen, (direction, -direction), strict=True)
        ]
        true = model.compare(queries[0], seen[1])
        losses = (softmax_loss(true, self.offset + _crowd_score(model, q, *crowd)) for q in queries)
        return sum(losses) + self.penalty * (
            size_penalty(model, anchor) + size_penalty(model, partner)
        )


def _spread(choices: Array, anchors: Array) -> Array:
    """`choices @ anchors`, in a form that fuses with its neighbours."""
    return choices[:, :1] * anchors[:1] + choices[:, 1:] * anchors[1:]


def _crowd_score(model: Model, query: Array, mean: Array, variance: Array) -> Array:
    """The log of a random entity's mean exponentiated score, up to a constant."""
    if model.by_distance:
        return -jnp.sqrt((jnp.square(query - mean) + variance).sum())
    return (query * mean + jnp.square(query) * variance / 2).sum()


@functools.partial(jax.jit, static_argnums=0)
def _summarise(model: Model, tables: Embeddings, rivals: Array, facts: Array) -> tuple[Array, ...]:
    rivals = tables.entities[rivals]

    def moments(relation: Relation) -> tuple[Array, Array]:
        seen = relation.project(rivals)
        return seen.mean(axis=0), seen.var(axis=0)

    means, variances = jax.lax.map(moments, tables.relations)

    def probe(fact: Array) -> tuple[Array, Array]:
        relation = tables.relations.take(fact[1])
        query = model.query(tables.entities[fact[0]], relation, 1.0)
        scores = model.compare_all(query[None], relation.project(rivals))
        real = jax.nn.logsumexp(scores) - jnp.log(len(rivals))
        gap = real - _crowd_score(model, query, means[fact[1]], variances[fact[1]])
        return gap, jnp.square(query).sum()

    reach = jnp.median(jnp.linalg.norm(rivals, axis=1))
    gaps, squares = jax.lax.map(probe, facts)
    return means, variances, jnp.median(gaps), jnp.median(squares), reach
