"""Training and ranking speed of the knowledge-graph victims, beside PyKEEN in the same run.

python benchmarks/embedding.py

Both sides train until their filtered Hits@10 on the same held-out facts reaches one mark, judged
off the clock by one ranker. jaxpoison has its default settings but for the epochs.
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
from jaxpoison.kg.models.scoring import ModelName

PEER_SETTINGS = {"tuned": keen.TUNED, "typical": keen.TYPICAL}
PEER_BATCHES = (1, 4, 16)
TURNS = 3


def record(name: str, value: Any) -> None:
    print(name, json.dumps(value), flush=True)


def timed(call: Any, *args: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(*args), time.perf_counter() - started


def training(graph: kg.KnowledgeGraph, mark: float, limit: float) -> None:
    def good_enough(victim: kg.Victim) -> bool:
        return kg.rank(victim, graph, graph.test[:2000]).hits(10) >= mark

    def ours(epochs: int) -> kg.Victim:
        return kg.fit(jax.random.key(0), graph, "distmult", kg.Training(epochs=epochs))

    epochs = next(count for count in range(1, 33) if good_enough(ours(count)))
    victim = ours(epochs)

    def judge(tables: Any) -> bool:
        return good_enough(dataclasses.replace(victim, embeddings=jax.device_put(tables)))

    def peer(name: str) -> float:
        return keen.time_to(judge, graph, "distmult", limit, **PEER_SETTINGS[name]) or np.inf

    # In turns, since a shared machine's speed drifts.
    turns = []
    for _ in range(TURNS):
        jax.clear_caches()
        turns.append([timed(ours, epochs)[1], timed(ours, epochs)[1], peer("tuned")])
    cold, warm, tuned = np.median(turns, axis=0)
    record("jaxpoison seconds", {"epochs": epochs, "cold": cold, "warm": warm})
    for name, seconds in (("tuned", tuned), ("typical", peer("typical"))):
        record(
            f"pykeen, {name}",
            {"seconds": seconds, "times cold": seconds / cold, "times warm": seconds / warm},
        )


def ranking(graph: kg.KnowledgeGraph, model: ModelName, peer_facts: int) -> None:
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


def main(data: str = "wn18", mark: float = 0.93, limit: float = 120, peer_facts: int = 200) -> None:
    """`limit` is the most seconds that PyKEEN may train with one setting."""
    graph = jaxpoison.datasets.load(data)
    record("run", {"data": data, "device": jax.devices()[0].device_kind, "jax": jax.__version__})
    training(graph, mark, limit)
    for model in ("distmult", "transe"):
        ranking(graph, model, peer_facts)


if __name__ == "__main__":
    tyro.cli(main)
