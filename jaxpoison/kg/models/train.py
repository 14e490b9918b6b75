"""Training an embedding model from scratch, and the memory that it takes."""

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.compiled import release_if_many
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.memory import require_room
from jaxpoison._utils.rates import as_pytree
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.data.incidence import PADDING, group_by_relation
from jaxpoison.kg.models.calibration import calibration_facts, platt
from jaxpoison.kg.models.custom import ModelChoice, model_of
from jaxpoison.kg.models.scoring import Embeddings, Relation
from jaxpoison.kg.models.update import Batches, Rates, TrainState, descend, first_state
from jaxpoison.kg.models.victim import RATES, Training, Victim

# Many small groups, each with its own negatives, learn far faster than one set for a whole step.
# The sizes, and the decay of the rates, are set by hand and are the same for all data.
GROUP_SIZE, PROJECTING_GROUP_SIZE, MOST_GROUPS = 64, 32, 16
# Fewer groups on a small graph, so that one step does not meet each entity many times.
ENTITIES_FOR_A_GROUP = 256
STEPS_AT_ONCE = 64
LAST_RATE_SCALE = 0.1
FACT_BYTES = 150  # the facts, an epoch's batches and the index by entity
ENTITY_BYTES = 2000  # scores against every entity, in ranking and in shortlisting
NEGATIVE_BYTES = 25_000  # in one step, for each negative and each fact of the groups that share it


@driver
def fit(
    key: Array,
    kg: KnowledgeGraph,
    model: ModelChoice = "transe",
    training: Training = Training(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Victim:
    """Train an embedding model on the training facts, and calibrate it on the validation facts.

    Args:
        key: a random key.
        kg: the knowledge graph.
        model: a name in `MODELS`, or a `Scorer`.
        training: the size of the embeddings, and how they are trained.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        The trained model.

    Example:
        >>> victim = jaxpoison.kg.fit(key, kg, "transe", jaxpoison.kg.Training(dim=32))
        >>> bool(victim.plausibility(kg.train).mean() > 0.5)
        True
    """
    require(isinstance(kg, KnowledgeGraph), f"kg must be a KnowledgeGraph: {type(kg).__name__}")
    scorer, rng = model_of(model), host_rng(key)
    require(len(kg.valid), "the data has no validation facts, which calibration needs")
    require_room(f"training {model}", training_needs(kg, model, training, copies=2))
    release_if_many()
    cfg: Any = training.for_model(model)
    entity, vector, matrix = (as_pytree(getattr(cfg, name)) for name in RATES)
    by_table = Embeddings(entity, Relation(vector, matrix if scorer.projects else None))
    rates = Rates(by_table, matrix if getattr(model, "weights", None) else 0.0)

    def run_epoch(epoch: int, carry: tuple[TrainState, str]) -> tuple[TrainState, str]:
        state, rng.bit_generator.state = carry[0], json.loads(str(carry[1]))
        decayed = rates._replace(scale=1 - (1 - LAST_RATE_SCALE) * epoch / cfg.epochs)
        # Drawn while the device still works on the epoch before.
        chunks = list(_epoch(rng, kg, scorer.projects, cfg.negatives))
        jax.block_until_ready(state)
        for batches, steps in chunks:
            state = descend(scorer, state, batches, steps, decayed, cfg.penalty)
        return state, json.dumps(rng.bit_generator.state)

    sizes = len(kg.entities), len(kg.relations), cfg.dim
    saved = Checkpoint(checkpoint, "victim", key, kg.train, sizes, model, cfg)
    first = first_state(scorer, key, sizes, rates), json.dumps(rng.bit_generator.state)
    with progress_bar(f"training {model}", cfg.epochs, progress, unit="epoch") as bar:
        state, draws = saved.loop(run_epoch, first, cfg.epochs, bar.update)
    rng.bit_generator.state = json.loads(str(draws))
    tables, weights = jax.device_put(broadcast_from_leader((state.tables, state.shared)))
    raw = Victim(model, cfg, tables, 1.0, 0.0, kg.names_digest, kg.facts_digest, weights)
    slope, intercept = platt(*map(raw.score, calibration_facts(rng, kg)))
    return dataclasses.replace(raw, slope=slope, intercept=intercept)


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
        drawn = rng.integers(len(kg.entities), size=(*slots.shape[:2], negatives), dtype=np.int32)
        weights = (slots != PADDING).astype(np.float32)
        yield Batches(facts.take(slots, axis=0), weights, drawn), -(-len(some) // width)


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
        "lower training.negatives": cfg.negatives * (NEGATIVE_BYTES + 250.0 * cfg.dim),
        "use fewer facts or entities": FACT_BYTES * len(kg.train) + ENTITY_BYTES * sizes[0],
    }
