"""Five embedding models as pure functions. A higher score means a more plausible fact.

Each is written as a query, made from one end of a fact and the relation, that is compared with the
other end. `direction` is +1 from head to tail and -1 from tail to head; both give the same score.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.kg.data.incidence import Links

ModelName = Literal["transe", "transr", "distmult", "complex", "rotate"]
Direction = Array | float
# Keeps the distance differentiable at zero, and above the rounding error of its expanded form.
SMALLEST_SQUARE = 1e-3


class Relation(NamedTuple):
    """One relation's parameters or, with leading axes, those of several."""

    vector: Array
    matrix: Array | None  # TransR's map from entities into the relation's space

    def take(self, ids: Array | int) -> "Relation":
        return jax.tree.map(lambda table: table[ids], self)

    def project(self, entities: Array) -> Array:
        """`[..., dim]` entities, as this one relation sees them."""
        return entities if self.matrix is None else entities @ self.matrix


class Embeddings(NamedTuple):
    entities: Array  # [entities, dim]
    relations: Relation

    def rows(self, facts: Array) -> tuple[Array, Relation, Array]:
        """The parameters of `[n, 3]` facts' heads, relations and tails."""
        heads, relations, tails = facts.T
        return self.entities[heads], self.relations.take(relations), self.entities[tails]


def _translate(entity: Array, vector: Array, direction: Direction) -> Array:
    return entity + direction * vector


def _scale(entity: Array, vector: Array, direction: Direction) -> Array:
    return entity * vector


def _multiply(entity: Array, vector: Array, direction: Direction) -> Array:
    """The complex product. A row holds its real parts, then its imaginary parts."""
    (a, b), (c, d) = jnp.split(entity, 2), jnp.split(vector, 2)
    return jnp.concatenate([a * c - direction * b * d, b * c + direction * a * d])


def _rotate(entity: Array, phases: Array, direction: Direction) -> Array:
    return _multiply(entity, jnp.concatenate([jnp.cos(phases), jnp.sin(phases)]), direction)


def small_vectors(key: Array, count: int, dim: int) -> Array:
    # The scale is set by hand.
    return 0.1 * jax.random.normal(key, (count, dim))


def _phases(key: Array, count: int, dim: int) -> Array:
    return jax.random.uniform(key, (count, dim // 2), minval=-jnp.pi, maxval=jnp.pi)


@dataclasses.dataclass(frozen=True)
class Model:
    """A scoring function, in the parts that let one matrix product score many entities."""

    move: Callable[[Array, Array, Direction], Array]
    first_vectors: Callable[[Array, int, int], Array] = small_vectors
    by_distance: bool = False  # minus the Euclidean distance; otherwise the dot product
    projects: bool = False

    def init(self, key: Array, entities: int, relations: int, dim: int) -> Embeddings:
        entity_key, relation_key = jax.random.split(key)
        matrices = jnp.tile(jnp.eye(dim)[None], (relations, 1, 1)) if self.projects else None
        vectors = self.first_vectors(relation_key, relations, dim)
        return Embeddings(small_vectors(entity_key, entities, dim), Relation(vectors, matrices))

    def first_weights(self, key: Array, dim: int) -> Any:
        """Parameters that all facts share. Only a user's model has any."""
        return None

    def with_weights(self, weights: Any) -> "Model":
        return self

    def compare(self, queries: Array, entities: Array) -> Array:
        """Scores of queries and projected entities, pair by pair."""
        if self.by_distance:
            return _minus_root(jnp.square(queries - entities).sum(axis=-1))
        return (queries * entities).sum(axis=-1)

    def compare_all(self, queries: Array, entities: Array) -> Array:
        """`[queries, entities]` scores."""
        products = queries @ entities.T
        if not self.by_distance:
            return products
        rows, columns = (jnp.square(each).sum(axis=1) for each in (queries, entities))
        return _minus_root(rows[:, None] + columns[None] - 2 * products)

    def summarise(self, entities: Array) -> tuple[Array, Array]:
        """What `negatives_score` needs to know of projected entities: their mean and variance."""
        return entities.mean(axis=0), entities.var(axis=0)

    def negatives_score(self, query: Array, mean: Array, variance: Array) -> Array:
        """The log of a random entity's mean exponentiated score, up to a constant."""
        if self.by_distance:
            return -jnp.sqrt((jnp.square(query - mean) + variance).sum())
        return (query * mean + jnp.square(query) * variance / 2).sum()

    def query(self, entity: Array, relation: Relation, direction: Direction) -> Array:
        return self.move(relation.project(entity), relation.vector, direction)

    def score(
        self, head: Array, relation: Relation, tail: Array, direction: Direction = 1.0
    ) -> Array:
        """Score one fact from its embeddings. It is pure.

        Args:
            head: the head's row.
            relation: the relation's parameters, as `embeddings.relations.take(id)` gives them.
            tail: the tail's row.
            direction: -1 if `head` and `tail` are swapped.

        Returns:
            The score.
        """
        return self.compare(self.query(head, relation, direction), relation.project(tail))


def queries_of(model: Model, tables: Embeddings, links: Links) -> Array:
    relations = tables.relations.take(links.relation)
    return jax.vmap(model.query)(tables.entities[links.anchor], relations, links.direction)


def _minus_root(squares: Array) -> Array:
    return -jnp.sqrt(jnp.maximum(squares, SMALLEST_SQUARE))


MODELS: dict[str, Model] = {
    "transe": Model(_translate, by_distance=True),
    "transr": Model(_translate, by_distance=True, projects=True),
    "distmult": Model(_scale),
    "complex": Model(_multiply),
    "rotate": Model(_rotate, _phases, by_distance=True),
}
