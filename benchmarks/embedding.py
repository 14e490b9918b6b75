"""Training and ranking speed of the knowledge-graph victims, beside PyKEEN in the same run.

python benchmarks/embedding.py

Both sides train until their filtered Hits@10 on the same held-out facts reaches one mark, judged
off the clock by one ranker. Each side gets the best time among its settings.
"""

import dataclasses
import json
import time
from typing import Any

import jax
import keen
import numpy as np
import tyro

import jaxpoison
from jaxpoison import kg

# dim, negatives, batch, optimiser and learning rate: the fastest that a search found.
PEER_SETTINGS = [(64, 4, 4096, "adagrad", 0.3)]
PEER_BATCHES = (1, 4, 16)
OUR_DIMS = (64, 192)


def record(name: str, value: Any) -> None:
    print(name, json.dumps(value), flush=True)


def timed(call: Any, *args: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(*args), time.perf_counter() - started


def training(graph: kg.KnowledgeGraph, mark: float, limit: float) -> None:
    def good_enough(victim: kg.Victim) -> bool:
        return kg.rank(victim, graph, graph.test[:2000]).hits(10) >= mark

    ours = []
    for dim in OUR_DIMS:
        jax.clear_caches()
        for epochs in range(1, 33):
            settings = (jax.random.key(0), graph, "distmult", kg.Training(dim=dim, epochs=epochs))
            victim, warm = timed(kg.fit, *settings)
            if good_enough(victim):
                jax.clear_caches()
                ours.append(
                    {
                        "dim": dim,
                        "epochs": epochs,
                        "warm": warm,
                        "cold": timed(kg.fit, *settings)[1],
                    }
                )
                record("jaxpoison seconds", ours[-1])
                break
    for settings in PEER_SETTINGS:
        seconds = keen.time_to(
            lambda tables: good_enough(
                dataclasses.replace(victim, embeddings=jax.device_put(tables))
            ),
            graph,
            "distmult",
            limit,
            *settings,
        )
        record("pykeen seconds", {"settings": settings, "seconds": seconds or f"over {limit:.0f}"})
        limit = min(limit, seconds or limit)
    record(
        "times pykeen", {kind: limit / min(run[kind] for run in ours) for kind in ("warm", "cold")}
    )


def ranking(graph: kg.KnowledgeGraph, model: kg.scoring.ModelName, peer_facts: int) -> None:
    victim = kg.fit(jax.random.key(0), graph, model, kg.Training(epochs=4))
    jax.clear_caches()
    ours = len(graph.test) / timed(kg.rank, victim, graph)[1]
    batch = max(
        PEER_BATCHES, key=lambda size: keen.rank(victim, graph, 48, size)["facts_per_second"]
    )
    peer, same = (
        keen.rank(victim, graph, peer_facts, batch),
        kg.rank(victim, graph, graph.test[:peer_facts]),
    )
    np.testing.assert_allclose([same.mrr(), same.hits()], [peer["mrr"], peer["hits"]], atol=1e-4)
    rates = {"jaxpoison, cold": ours, "pykeen": peer["facts_per_second"], "batch": batch}
    record(f"{model} facts ranked a second", rates | {"times": ours / peer["facts_per_second"]})


def main(data: str = "wn18", mark: float = 0.93, limit: float = 300, peer_facts: int = 500) -> None:
    """`limit` is the most seconds that PyKEEN may train with one setting."""
    graph = jaxpoison.datasets.load(data)
    record("run", {"data": data, "device": jax.devices()[0].device_kind, "jax": jax.__version__})
    training(graph, mark, limit)
    for model in ("distmult", "transe"):
        ranking(graph, model, peer_facts)


if __name__ == "__main__":
    tyro.cli(main)
