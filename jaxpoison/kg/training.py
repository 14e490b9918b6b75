"""Train a victim from scratch."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison.errors import require
from jaxpoison.kg.calibration import calibration_facts, platt
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.descent import Adagrad, Batches, descend
from jaxpoison.kg.grouping import PADDING, group_by_relation
from jaxpoison.kg.scoring import MODELS, Embeddings, ModelName, Relation
from jaxpoison.kg.victim import Training, Victim, scores
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.seeding import host_rng

# Many small groups, each with its own rivals, learn far faster than one set of rivals for a step.
GROUP_SIZE, PROJECTING_GROUP_SIZE, MOST_GROUPS = 64, 32, 16
# Fewer groups on a small graph, so that one step does not meet each entity many times.
ENTITIES_FOR_A_GROUP = 256
STEPS_AT_ONCE = 64
LAST_PACE = 0.1

_init = jax.jit(lambda model, *args: Adagrad.of(model.init(*args)), static_argnums=(0, 2, 3, 4))


@single_precision
def fit(
    key: Array,
    kg: KnowledgeGraph,
    model: ModelName = "transe",
    training: Training = Training(),
    *,
    progress: bool = False,
) -> Victim:
    """Train `model` on the training facts, and calibrate it on the validation facts."""
    require(isinstance(kg, KnowledgeGraph), f"kg must be a KnowledgeGraph: {type(kg).__name__}")
    require(model in MODELS, f"model must be one of {', '.join(MODELS)}, not {model!r}")
    require(len(kg.valid), "the data has no validation facts, which calibration needs")
    cfg: Any = training.for_model(model)
    scorer, rng = MODELS[model], host_rng(key)
    state = _init(scorer, key, len(kg.entities), len(kg.relations), cfg.dim)
    matrix_rate = cfg.matrix_rate if scorer.projects else None
    rates = Embeddings(cfg.learning_rate, Relation(cfg.relation_rate, matrix_rate))
    with progress_bar(f"training {model}", cfg.epochs, progress, unit="epoch") as bar:
        for epoch in range(cfg.epochs):
            pace = 1 - (1 - LAST_PACE) * epoch / cfg.epochs
            # Drawn while the device still works on the epoch before.
            chunks = list(_epoch(rng, kg, scorer.projects, cfg.negatives))
            jax.block_until_ready(state)
            for batches, steps in chunks:
                state = descend(scorer, state, batches, steps, rates, pace, cfg.penalty)
            bar.update()
    tables = state.tables
    line = platt(*(scores(scorer, tables, facts) for facts in calibration_facts(rng, kg)))
    return Victim(model, cfg, tables, *line, kg.names_digest, kg.facts_digest)


def _epoch(
    rng: np.random.Generator, kg: KnowledgeGraph, by_relation: bool, negatives: int
) -> Iterator[tuple[Batches, int]]:
    """Every fact once, in chunks whose shape does not depend on the number of facts."""
    facts = kg.train.take(rng.permutation(len(kg.train)), axis=0)
    size = PROJECTING_GROUP_SIZE if by_relation else GROUP_SIZE
    groups = rng.permutation(group_by_relation(facts[:, 1] * by_relation, size))
    width = min(max(len(kg.entities) // ENTITIES_FOR_A_GROUP, 1), MOST_GROUPS)
    for start in range(0, len(groups), STEPS_AT_ONCE * width):
        some = groups[start : start + STEPS_AT_ONCE * width]
        slots = np.full((STEPS_AT_ONCE, width, size), PADDING)
        slots.reshape(-1, size)[: len(some)] = some
        rivals = rng.integers(len(kg.entities), size=(*slots.shape[:2], negatives), dtype=np.int32)
        weights = (slots != PADDING).astype(np.float32)
        yield Batches(facts.take(slots, axis=0), weights, rivals), -(-len(some) // width)
