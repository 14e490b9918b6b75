"""CRIAGE-Add (Pezeshkpour et al., 2019), for models that score by a product."""

import numpy as np
from jax import Array
from scipy.special import expit

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison.kg.attacks.budget import conclude, trimmed
from jaxpoison.kg.attacks.config import AttackConfig
from jaxpoison.kg.attacks.context import SEARCH, AttackContext
from jaxpoison.kg.attacks.inverter import decode, queries_of, train_inverter
from jaxpoison.kg.attacks.perturbation import AttackResult
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.data.incidence import Links
from jaxpoison.kg.models.victim import Victim

DECODED_ENTITIES, DECODED_RELATIONS = 16, 4
NEUTRAL_SQUARE = 0.2  # the released attack aims the new fact's score at the root of this
MOST_OWN_FACTS = 256
DAMPING = 1.0


def criage_facts(context: AttackContext) -> list[np.ndarray]:
    """Decode each end's most harmful query vector, and rank the facts so found by influence."""
    kg, victim, count = context.kg, context.victim, len(context.targets)
    model, tables = victim.model, victim.embeddings
    params = train_inverter(context.stream(SEARCH), model, tables, context.incidence.links)
    ends = np.asarray(tables.entities[context.anchors])
    # The score is linear in each end, so its gradient is the query from the other end.
    queries = context.cfg.sign * context.gain_directions
    wanted = opposing_query(queries, ends) if context.cfg.goal == "sink" else queries
    sizes = max(DECODED_ENTITIES, context.cfg.facts), DECODED_RELATIONS
    sizes = min(sizes[0], len(kg.entities)), min(sizes[1], 2 * len(kg.relations))
    chosen = []
    for target in range(count):
        entities, directed_relations = map(
            np.asarray, decode(params, tables, wanted[target], *sizes)
        )
        facts, gains = [], []
        for side, end in enumerate(context.anchors[target]):
            sources, along = (
                grid.ravel() for grid in np.meshgrid(entities[side], directed_relations[side])
            )
            links = Links.along(sources, along, end, len(kg.relations))
            added = np.asarray(queries_of(model, tables, links), np.float64)
            facts.append(links.facts())
            gains.append(context.cfg.sign * _influence(context, end, queries[target, side], added))
        ranked = np.concatenate(facts)[np.argsort(-np.concatenate(gains), kind="stable")]
        chosen.append(context.first_legal(ranked))
    return chosen


def opposing_query(query: np.ndarray, entity: np.ndarray) -> np.ndarray:
    """A vector as long as `query` and turned against it, whose product with `entity` is neutral."""

    def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (one * other).sum(axis=-1, keepdims=True)

    lengths, score = dot(query, query) * dot(entity, entity), dot(query, entity)
    against = np.sqrt((lengths - NEUTRAL_SQUARE).clip(0) / (lengths - score**2).clip(1e-9))
    towards = (np.sqrt(NEUTRAL_SQUARE) + against * score) / dot(entity, entity)
    return towards * entity - against * query


def _influence(
    context: AttackContext, end: int, query: np.ndarray, added: np.ndarray
) -> np.ndarray:
    """The change in the target's score if `end` alone answers to each of the `added` queries."""
    victim, links = context.victim, context.incidence.links
    first, last = context.incidence.span(end)
    places = np.linspace(first, last, MOST_OWN_FACTS, endpoint=False).astype(int) % len(
        links.anchor
    )
    inward = Links(links.partner[places], links.relation[places], -links.direction[places], end)
    own = np.asarray(queries_of(victim.model, victim.embeddings, inward), np.float64)
    own_odds, odds = (
        expit(victim.logit(z @ context.host_tables.entities[end])) for z in (own, added)
    )
    weights = own_odds * (1 - own_odds) * (last - first) / MOST_OWN_FACTS
    solved = np.linalg.solve((own.T * weights) @ own + DAMPING * np.eye(len(query)), added.T).T
    # Sherman-Morrison brings in each added fact's own curvature.
    return (1 - odds) * (solved @ query) / (1 + odds * (1 - odds) * (solved * added).sum(axis=1))


@driver
def criage(
    key: Array,
    kg: KnowledgeGraph,
    cfg: AttackConfig = AttackConfig(model="distmult"),
    *,
    victim: Victim | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> AttackResult:
    """The `cfg.facts` facts that CRIAGE's inverter decodes for each target."""
    require(
        cfg.model in ("distmult", "complex"),
        f"criage needs a model that scores by a product (distmult or complex), not {cfg.model}",
    )
    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint)
    return conclude(context, *trimmed(context, criage_facts(context)))
