"""CRIAGE-Add (Pezeshkpour et al., 2019), for models that score by a product."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.special import expit

from jaxpoison._utils.errors import require
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.budget import Choice, fact_attack, trimmed
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import SEARCH, AttackContext
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.scoring import Embeddings, Model, queries_of

STEPS, BATCH, LEARNING_RATE = 1000, 256, 3e-3  # set by hand; the tests check what it recovers
DECODED_ENTITIES, DECODED_RELATIONS = 16, 4  # set by hand: 64 candidates at each end
NEUTRAL_SQUARE = 0.2  # the released attack aims the new fact's score at the root of this
MOST_OWN_FACTS = 256
DAMPING = 1.0  # keeps the Hessian invertible for an entity with few facts


class Inverter(nn.Module):
    """One ReLU layer under two linear heads.

    The entity head scores against the victim's frozen embeddings rather than a table of its own,
    so that a step costs the batch and not the whole entity set.
    """

    relations: int

    @nn.compact
    def __call__(self, queries: Array, entities: Array) -> tuple[Array, Array]:
        dim = queries.shape[1]
        hidden = nn.relu(nn.Dense(2 * dim)(nn.LayerNorm()(queries)))
        units = entities / (jnp.linalg.norm(entities, axis=1, keepdims=True) + 1e-6)
        return nn.Dense(dim)(hidden) @ units.T, nn.Dense(self.relations)(hidden)


def train_inverter(key: Array, model: Model, tables: Embeddings, links: Links) -> Any:
    """Parameters that recover the anchor and directed relation of the training `links`."""
    picks = host_rng(key).integers(len(links.anchor), size=(STEPS, BATCH))
    return _train(key, model, tables, Links(*(np.asarray(column)[picks] for column in links)))


@functools.partial(jax.jit, static_argnums=1)
def _train(key: Array, model: Model, tables: Embeddings, batches: Links) -> Any:
    relations = len(tables.relations.vector)
    inverter = Inverter(2 * relations)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))

    def loss(params: Any, links: Links) -> Array:
        queries = queries_of(model, tables, links)
        logits: Any = inverter.apply(params, queries, tables.entities[links.anchor])
        labels = (jnp.arange(BATCH), links.directed_relation(relations))
        entity, directed = map(optax.softmax_cross_entropy_with_integer_labels, logits, labels)
        return (entity + directed).mean()

    def step(carry: tuple[Any, Any], links: Links) -> tuple[tuple[Any, Any], None]:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params, links), state)
        return (optax.apply_updates(params, updates), state), None

    params = inverter.init(key, tables.entities[:1], tables.entities[:1])
    return jax.lax.scan(step, (params, optimiser.init(params)), batches)[0][0]


@functools.partial(jax.jit, static_argnums=(3, 4))
def decode(
    params: Any, tables: Embeddings, queries: Array, entities: int, relations: int
) -> tuple[Array, Array]:
    """For each query, the likeliest few entities and directed relations."""
    logits: Any = Inverter(2 * len(tables.relations.vector)).apply(params, queries, tables.entities)
    return jax.lax.top_k(logits[0], entities)[1], jax.lax.top_k(logits[1], relations)[1]


def _check(kg: KnowledgeGraph, cfg: AttackConfig, targets: int) -> dict[str, float]:
    require(
        cfg.model in ("distmult", "complex"),
        f"criage needs a model that scores by a product (distmult or complex), not {cfg.model}",
    )
    return {}


@fact_attack(AttackConfig(model="distmult"), _check)
def criage(context: AttackContext) -> Choice:
    """Add the `cfg.facts` facts that CRIAGE's inverter decodes for each target.

    It decodes each end's most harmful query vector, and ranks the facts so found by influence.
    It needs DistMult or ComplEx. With a budget, the riskiest are dropped until the rest fit.
    """
    kg, model, tables = context.kg, context.victim.model, context.victim.embeddings
    params = train_inverter(context.stream(SEARCH), model, tables, context.incidence.links)
    ends = np.asarray(tables.entities[context.anchors])
    # The score is linear in each end, so its gradient is the query from the other end.
    queries = context.cfg.sign * context.gain_directions
    wanted = opposing_query(queries, ends) if context.cfg.goal == "sink" else queries
    sizes = max(DECODED_ENTITIES, context.cfg.facts), DECODED_RELATIONS
    sizes = min(sizes[0], len(kg.entities)), min(sizes[1], 2 * len(kg.relations))
    chosen = []
    for target, anchors in enumerate(context.anchors):
        entities, relations = map(np.asarray, decode(params, tables, wanted[target], *sizes))
        facts, gains = [], []
        for side, end in enumerate(anchors):
            sources, along = (grid.ravel() for grid in np.meshgrid(entities[side], relations[side]))
            links = Links.along(sources, along, end, len(kg.relations))
            added = np.asarray(queries_of(model, tables, links), np.float64)
            facts.append(links.facts())
            gains.append(context.cfg.sign * _influence(context, end, queries[target, side], added))
        ranked = np.concatenate(facts)[np.argsort(-np.concatenate(gains), kind="stable")]
        chosen.append(context.first_legal(ranked))
    return trimmed(context, chosen)


def opposing_query(query: np.ndarray, entity: np.ndarray) -> np.ndarray:
    """A vector as long as `query` and turned against it, whose product with `entity` is neutral."""

    def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (one * other).sum(axis=-1, keepdims=True)

    lengths, score = dot(query, query) * dot(entity, entity), dot(query, entity)
    against = np.sqrt((lengths - NEUTRAL_SQUARE).clip(0) / (lengths - score**2).clip(1e-9))
    towards = (np.sqrt(NEUTRAL_SQUARE) + against * score) / dot(entity, entity)
    return towards * entity - against * query


def _influence(context: AttackContext, end: int, query: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The change in the target's score if `end` alone answers to each of the `new` queries."""
    victim, links = context.victim, context.incidence.links
    first, last = context.incidence.span(end)
    spaced = np.linspace(first, last, MOST_OWN_FACTS, endpoint=False)
    places, row = spaced.astype(int) % len(links.anchor), context.host_tables.entities[end]
    inward = Links(links.partner[places], links.relation[places], -links.direction[places], end)
    own = np.asarray(queries_of(victim.model, victim.embeddings, inward), np.float64)
    own_odds, odds = (expit(victim.logit(queries @ row)) for queries in (own, new))
    weights = own_odds * (1 - own_odds) * (last - first) / MOST_OWN_FACTS
    solved = np.linalg.solve((own.T * weights) @ own + DAMPING * np.eye(len(query)), new.T).T
    # Sherman-Morrison brings in each added fact's own curvature.
    return (1 - odds) * (solved @ query) / (1 + odds * (1 - odds) * (solved * new).sum(axis=1))
