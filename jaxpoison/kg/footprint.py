"""About how much memory a knowledge-graph victim and a shortlist take."""

import math
from typing import Any

import jax

from jaxpoison.errors import require
from jaxpoison.kg.config import AttackConfig
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.scorer import ModelChoice, model_of
from jaxpoison.kg.victim import Training

MOST_CANDIDATES = 10_000_000
FACT_BYTES = 150  # the facts, an epoch's batches and the index by entity
ENTITY_BYTES = 2000  # scores against every entity, in ranking and in shortlisting
RIVAL_BYTES = 25_000  # in one step, for each negative and each fact of the groups that share it


def training_needs(
    kg: KnowledgeGraph, model: ModelChoice, training: Training, copies: int
) -> dict[str, float]:
    """Bytes for `copies` of the tables and one training, by the setting that would shrink them."""
    cfg: Any = training.for_model(model)
    sizes = len(kg.entities), len(kg.relations), cfg.dim
    tables = jax.eval_shape(lambda: model_of(model).init(jax.random.key(0), *sizes))
    numbers = sum(math.prod(table.shape) for table in jax.tree.leaves(tables))
    return {
        "lower training.dim (--dim)": 4.0 * copies * numbers,
        "lower training.negatives": cfg.negatives * (RIVAL_BYTES + 250.0 * cfg.dim),
        "use fewer facts or entities": FACT_BYTES * len(kg.train) + ENTITY_BYTES * sizes[0],
    }


def pool_size(kg: KnowledgeGraph, cfg: AttackConfig, targets: int) -> int:
    """The most candidate facts that one target keeps."""
    ways = min(cfg.ways or math.inf, 2 * len(kg.relations))
    size = int(min(cfg.shortlist or math.inf, 2 * ways * len(kg.entities)))
    require(
        targets * size <= MOST_CANDIDATES,
        f"{targets * size:,} candidate facts are past the limit of {MOST_CANDIDATES:,}; "
        "lower shortlist or the number of targets",
    )
    return size
