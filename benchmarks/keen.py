"""PyKEEN's trainer and evaluator, set up as fast as their public interfaces allow."""

import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ERModel
from pykeen.nn import modules
from pykeen.training import SLCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory

from jaxpoison import kg
from jaxpoison.kg.models.scoring import Embeddings, Relation

logging.disable(logging.WARNING)

# The fastest to a given quality of a dozen settings tried, and a typical choice.
TUNED = {"dim": 192, "negatives": 4, "batch": 8192}
TYPICAL = {"dim": 192, "negatives": 25, "batch": 1024}


def _facts(ids: np.ndarray) -> torch.Tensor:
    return torch.tensor(ids, dtype=torch.long)


def _model(graph: kg.KnowledgeGraph, name: str, dim: int, **settings: Any) -> ERModel:
    """Without the constraints and regularisers of PyKEEN's presets, which touch every row."""
    rows = {"shape": dim, "initializer": "normal", "initializer_kwargs": {"std": 0.1}}
    if name in ("complex", "rotate"):
        rows |= {"shape": dim // 2, "dtype": torch.cfloat}
    relations = [dict(rows), rows | {"shape": (dim, dim)}] if name == "transr" else dict(rows)
    distances = {"transe": modules.TransEInteraction, "transr": modules.TransRInteraction}
    return ERModel(
        triples_factory=_factory(graph),
        interaction=distances[name](p=2) if name in distances else name,
        entity_representations_kwargs=dict(rows),
        relation_representations_kwargs=relations,
        random_seed=0,
        **settings,
    )


def _factory(graph: kg.KnowledgeGraph) -> CoreTriplesFactory:
    return CoreTriplesFactory(_facts(graph.train), len(graph.entities), len(graph.relations))


def _tables(model: ERModel) -> list[torch.Tensor]:
    tables = (*model.entity_representations, *model.relation_representations)
    return [next(table.parameters()).data for table in tables]


def train(
    graph: kg.KnowledgeGraph,
    name: str,
    dim: int,
    negatives: int,
    batch: int,
    epochs: int,
    callbacks: TrainingCallback | None = None,
) -> None:
    factory = _factory(graph)
    loop = SLCWATrainingLoop(
        model=_model(graph, name, dim, loss="crossentropy"),
        triples_factory=factory,
        optimizer="adagrad",
        optimizer_kwargs={"lr": 0.1},
        negative_sampler_kwargs={"num_negs_per_pos": negatives},
        automatic_memory_optimization=False,
    )
    options = {"use_tqdm": False, "pin_memory": False, "callbacks": callbacks}
    loop.train(factory, num_epochs=epochs, batch_size=batch, **options)


def time_to(
    good_enough: Callable[[Embeddings], bool],
    graph: kg.KnowledgeGraph,
    name: str,
    limit: float,
    **settings: int,
) -> float | None:
    """Seconds of training until `good_enough`, which is not timed; None if over `limit`."""

    class Clock(TrainingCallback):
        seconds, reached, resumed = 0.0, False, time.perf_counter()

        def post_epoch(self, epoch: int, epoch_loss: float, **_: Any) -> None:
            self.seconds += time.perf_counter() - self.resumed
            entities, relations = (table.numpy().copy() for table in _tables(self.model))
            self.reached = good_enough(Embeddings(entities, Relation(relations, None)))
            if self.reached or self.seconds > limit:
                raise StopIteration
            self.resumed = time.perf_counter()

    clock = Clock()
    with contextlib.suppress(StopIteration):
        train(graph, name, epochs=10_000, callbacks=clock, **settings)
    return clock.seconds if clock.reached else None


def rank(victim: kg.Victim, graph: kg.KnowledgeGraph, count: int, batch: int) -> dict[str, float]:
    """PyKEEN's filtered metrics for the first `count` test facts, on the victim's own tables."""
    model = _model(graph, victim.name, victim.training.dim)
    for table, values in zip(
        _tables(model),
        (victim.embeddings.entities, victim.embeddings.relations.vector),
        strict=True,
    ):
        table.copy_(torch.tensor(np.asarray(values)))
    known = [_facts(part) for part in (graph.train, graph.valid, graph.test)]
    started = time.perf_counter()
    result = RankBasedEvaluator().evaluate(
        model, known[2][:count], batch_size=batch, use_tqdm=False, additional_filter_triples=known
    )
    return {
        "facts_per_second": count / (time.perf_counter() - started),
        "mrr": result.get_metric("both.realistic.inverse_harmonic_mean_rank"),
        "hits": result.get_metric("both.realistic.hits_at_10"),
    }
