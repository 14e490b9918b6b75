"""A little of everything that is shared among devices. Prints what it came to, as JSON."""

import dataclasses
import json
import sys

import jax
import optax

import jaxpoison
from jaxpoison import gcn, hdqn, nipa, rata
from jaxpoison._utils.timing import Stopwatch


def run(folder=None):
    key, graph = jax.random.key(0), jaxpoison.datasets.synthetic(0, 100, 3, 30, dense=True)
    # Adam would blow the rounding in a gradient near zero up to a whole step.
    learning = hdqn.Config(learning_rate=jaxpoison.resumable(optax.sgd(0.01), "sgd"))
    sizes = {"ratio": 0.03, "episodes": 8, "batch": 4, "finalists": 1}
    cfg = nipa.Config(model=gcn.Config(epochs=20), learning=learning, **sizes)
    learned = nipa.train(key, graph, cfg, checkpoint=folder)
    with Stopwatch() as again:
        nipa.train(jax.random.key(1), graph, cfg)
    resumed = nipa.train(key, graph, cfg, checkpoint=folder)
    grouped = nipa.attack(key, graph, learned.policy, dataclasses.replace(cfg, search="grouped"))
    kg, training = jaxpoison.datasets.synthetic_kg(0, 10), jaxpoison.kg.Training(dim=8, epochs=30)
    settings = {"targets": 8, "episodes": 2, "most_facts": 3, "shortlist": 16, "budget": 2.0}
    sunk = rata.train(
        key, kg, rata.Config(training=training, may_stop=False, **settings), checkpoint=folder
    )
    return {
        "nipa": learned.history.objective.tolist(),
        "weights": learned.policy["heads"][1]["params"]["output"].tolist(),
        "resumed": resumed.policy["heads"][1]["params"]["output"].tolist(),
        "grouped": grouped.poison.edges.tolist(),
        "accuracy": jaxpoison.accuracy(key, graph, victim=cfg.model).tolist(),
        "rata": sunk.history.gain.tolist(),
        "scores": jaxpoison.evaluate(
            key, kg, sunk.poison, checkpoint=folder
        ).poisoned.scores.tolist(),
        "compiling_again": again.compile_seconds,
    }


if __name__ == "__main__":
    jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]))
    print(json.dumps(run("saved") | {"devices": jax.device_count()}))
