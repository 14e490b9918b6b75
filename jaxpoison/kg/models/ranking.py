"""Where each fact's true head and tail rank among all entities, with ties averaged."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import digamma

from jaxpoison._utils.drivers import driver, exact_products
from jaxpoison._utils.errors import require
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.data.incidence import PADDING, Incidence, Links, both_ways, group_by_relation
from jaxpoison.kg.models.scoring import Embeddings, Model, queries_of
from jaxpoison.kg.models.victim import Victim, require_finite

QUERIES_AT_ONCE = 128


@dataclasses.dataclass(frozen=True)
class Ranks:
    """Ranks from 1, as `[2, facts]` arrays: of the tail given the rest, then of the head.

    Attributes:
        raw: among all entities.
        filtered: without the other entities that complete a known fact.
    """

    raw: np.ndarray
    filtered: np.ndarray

    def mrr(self, filtered: bool = True) -> float:
        """Average the reciprocal ranks.

        Args:
            filtered: use the filtered ranks, or else the raw ones.

        Returns:
            The mean reciprocal rank.
        """
        return float((1 / (self.filtered if filtered else self.raw)).mean())

    def hits(self, k: int = 10, filtered: bool = True) -> float:
        """Compute Hits@k.

        Args:
            k: the worst rank that counts.
            filtered: use the filtered ranks, or else the raw ones.

        Returns:
            The share of ranks that are `k` or better.
        """
        return float(((self.filtered if filtered else self.raw) <= k).mean())


@driver
def rank(victim: Victim, kg: KnowledgeGraph, facts: Any = None) -> Ranks:
    """Rank each fact's head and tail among all entities, with ties averaged.

    Args:
        victim: a trained model.
        kg: the knowledge graph, all three parts of which are the filter.
        facts: facts by name or by id; by default, the test set.

    Returns:
        The raw and filtered ranks.

    Example:
        >>> victim = jaxpoison.kg.fit(key, kg, "transe", jaxpoison.kg.Training(dim=32))
        >>> ranks = jaxpoison.kg.rank(victim, kg)
        >>> ranks.mrr() >= ranks.mrr(filtered=False)
        True
    """
    victim.check_names(kg)
    facts = kg.test if facts is None else kg.ids(facts)
    compare = functools.partial(_compare, victim.model, victim.embeddings)
    return _ranks(kg, facts, compare, victim.model.projects)


@driver
def rank_by(score: Callable[[np.ndarray], np.ndarray], kg: KnowledgeGraph, facts: Any) -> Ranks:
    """The same under any function from `[n, 3]` ids to `[n]` scores."""

    def compare(asked: Links, pairs: np.ndarray) -> tuple[Array, Array]:
        everyone = np.arange(len(kg.entities))
        rows = [score(Links(*query, everyone).facts()) for query in zip(*asked[:3], strict=True)]
        return _sides(np.stack(rows), asked.partner, pairs)

    return _ranks(kg, kg.ids(facts), compare, False)


def guessing_mrr(kg: KnowledgeGraph, facts: np.ndarray) -> np.ndarray:
    """Each fact's expected filtered reciprocal rank under random scores, over its two ends."""
    queries = both_ways(facts)
    known = Incidence(np.concatenate([facts, kg.train, kg.valid, kg.test]), len(kg.relations))
    first, last = known.span(queries.anchor, queries.directed_relation(len(kg.relations)))
    candidates = len(kg.entities) - (last - first) + 1
    return ((digamma(candidates + 1) + np.euler_gamma) / candidates).reshape(2, -1).mean(axis=0)


def _ranks(kg: KnowledgeGraph, facts: np.ndarray, compare: Callable, by_relation: bool) -> Ranks:
    require(len(facts), "there is no fact to rank")
    queries = both_ways(facts)
    known = Incidence(np.concatenate([kg.train, kg.valid, kg.test]), len(kg.relations))
    first, last = known.span(queries.anchor, queries.directed_relation(len(kg.relations)))
    # Only a model that projects needs one relation for a whole chunk.
    chunks = group_by_relation(queries.relation * by_relation, QUERIES_AT_ONCE)
    counts = np.where(chunks == PADDING, 0, (last - first)[chunks])
    most_known = 4 ** int(np.ceil(np.log2(counts.sum(axis=1).max() + 1) / 2))
    raw, filtered = np.empty((2, len(queries.anchor)))
    for chunk, count in zip(chunks, counts, strict=True):
        rows = np.repeat(np.arange(len(chunk)), count)
        offsets = np.arange(len(rows)) - (np.cumsum(count) - count)[rows]
        answers = known.links.partner[first[chunk][rows] + offsets]
        pairs = np.zeros((2, most_known), np.int32)
        pairs[:, : len(rows)] = rows, answers
        asked = jax.tree.map(lambda column, chunk=chunk: column[chunk], queries)
        balance, sides = jax.device_get(compare(asked, pairs))
        real = chunk != PADDING
        require_finite(balance[real])
        # Each other known answer counts 1 if it scores higher, and 1/2 if it ties.
        dropped = (sides[: len(rows)] + 1) / 2 * (answers != asked.partner[rows])
        ranks = (len(kg.entities) + 1 + balance) / 2
        raw[chunk[real]] = ranks[real]
        filtered[chunk[real]] = (ranks - np.bincount(rows, dropped, len(chunk)))[real]
    return Ranks(raw.reshape(2, -1), filtered.reshape(2, -1))


@functools.partial(jax.jit, static_argnums=0)
@exact_products
def _compare(model: Model, tables: Embeddings, asked: Any, pairs: Array) -> tuple[Array, Array]:
    entities = tables.relations.take(asked.relation).take(0).project(tables.entities)
    scores = model.compare_all(queries_of(model, tables, asked), entities)
    return _sides(scores, asked.partner, pairs)


@jax.jit
def _sides(scores: Array, partners: Array, pairs: Array) -> tuple[Array, Array]:
    """Entities above the answer less those below it; and +1, 0 or -1 for each of `pairs`."""
    answers = jnp.take_along_axis(scores, partners[:, None], axis=1)
    sides = jnp.where(jnp.isfinite(scores), jnp.sign(scores - answers), jnp.nan)
    return sides.sum(axis=1), sides[pairs[0], pairs[1]]
