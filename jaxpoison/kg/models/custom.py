"""A user's scoring function, in the shape that the built-in models have."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.kg.models.scoring import MODELS, Direction, Model, ModelName, small_vectors

SUMMARY_SIZE = 8  # negatives that stand for all in the oracle; set by hand
NUMBERS_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True)
class Scorer:
    """Any differentiable JAX function of a fact's embeddings. Higher means more plausible.

    Attributes:
        score: `(head, relation, tail) -> scalar`, on one vector each. With `weights`, it takes
            those as a fourth argument.
        relation_size: from an entity's length to a relation's, if they differ.
        weights: `(key, dim) -> pytree`: the first values of parameters that all facts share.
        multilinear: the score is linear in each end, as DistMult's is. It then gets that model's
            training defaults and oracle, rather than TransE's.
        name: shown in progress, and stored with a saved victim.
    """

    score: Callable[..., Array]
    relation_size: Callable[[int], int] | None = None
    weights: Callable[[Array, int], Any] | None = None
    multilinear: bool = False
    name: str = "custom"

    def __post_init__(self) -> None:
        require(callable(self.score), "score must be a function of a head, a relation and a tail")
        require(self.name not in MODELS, f"{self.name} is the name of a built-in model")

    def __str__(self) -> str:
        return self.name

    def first_vectors(self, key: Array, count: int, dim: int) -> Array:
        """Draw the relations' first embeddings.

        Args:
            key: a random key.
            count: the number of relations.
            dim: an entity's length.

        Returns:
            `[count, relation size]` values.
        """
        return small_vectors(key, count, self.relation_size(dim) if self.relation_size else dim)


ModelChoice = ModelName | Scorer


@dataclasses.dataclass(frozen=True, eq=False)
class _Shared:
    """Weights that hash by identity, so that a model that holds them can be a static argument."""

    weights: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Packed(Model):
    """Its query only packs an entity, a relation and a direction; `compare` does all the work."""

    scorer: Scorer
    shared: _Shared | None = None

    def first_weights(self, key: Array, dim: int) -> Any:
        return self.scorer.weights(key, dim) if self.scorer.weights else None

    def with_weights(self, weights: Any) -> Model:
        return self if weights is None else dataclasses.replace(self, shared=_Shared(weights))

    def compare(self, queries: Array, entities: Array) -> Array:
        if entities.ndim > 1:
            return jax.vmap(self.compare)(queries, entities)
        own, relation, direction = jnp.split(queries, [len(entities), len(queries) - 1])
        head, tail = (jnp.where(direction > 0, *e) for e in ((own, entities), (entities, own)))
        shared = (self.shared.weights,) if self.shared else ()
        score = jnp.asarray(self.scorer.score(head, relation, tail, *shared), jnp.float32)
        require(score.size == 1, f"score must return one number, not {list(score.shape)}")
        return score.reshape(())

    def compare_all(self, queries: Array, entities: Array) -> Array:
        rows = min(max(NUMBERS_AT_ONCE // entities.size, 1), len(queries))
        one_query = jax.vmap(self.compare, (None, 0))
        return jax.lax.map(lambda query: one_query(query, entities), queries, batch_size=rows)

    def summarise(self, entities: Array) -> tuple[Array, Array]:
        """Nothing is known of the score's form, so a few real negatives stand for all."""
        return entities[:SUMMARY_SIZE], jnp.zeros(())

    def negatives_score(self, query: Array, mean: Array, variance: Array) -> Array:
        return jax.nn.logsumexp(self.compare_all(query[None], mean))


def _pack(entity: Array, vector: Array, direction: Direction) -> Array:
    return jnp.concatenate([entity, vector, jnp.full(1, direction, entity.dtype)])


def model_of(choice: ModelChoice) -> Model:
    if isinstance(choice, Scorer):
        return _Packed(_pack, choice.first_vectors, not choice.multilinear, scorer=choice)
    require(
        isinstance(choice, str) and choice in MODELS,
        f"model must be one of {', '.join(MODELS)}, or a kg.Scorer, not {choice!r}",
    )
    return MODELS[choice]
