"""What `suite.py` times: each public feature as a Python call, a command and a peer's call."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from inputs import Data

import jaxpoison
from jaxpoison import audit, baselines, datasets, defences, kg, models, nipa, rata

# From the data, off the clock, to the call that is timed. That takes a seed.
Prepare = Callable[[Data], Callable[[int], Any]]
EPOCHS, FACT_EPOCHS, RANKED_FACTS = 50, 4, 64
EPISODES, TARGETS = 8, 10
TRAINING = kg.Training(epochs=FACT_EPOCHS)


class Feature(NamedTuple):
    python: Prepare
    command: str | None = None  # GRAPH and FACTS stand for the data
    peer: str | None = None  # a function of rivals.py, and its argument


def on(part: str, call: Callable[[jax.Array, Any], Any]) -> Prepare:
    def prepare(data: Data) -> Callable[[int], Any]:
        loaded, keys = getattr(data, part), [*map(jax.random.key, range(2))]
        return lambda seed: call(keys[seed], loaded)

    return prepare


def plain(part: str, call: Callable[[Any], Any], **about: str) -> Feature:
    return Feature(on(part, lambda key, loaded: call(loaded)), **about)


def model_of(name: str, **settings: int) -> Any:
    return (getattr(models, name, None) or getattr(defences, name))(**settings)


def victim(name: str, peer: str | None) -> Feature:
    model = model_of(name, epochs=EPOCHS)
    return Feature(
        on("graph", functools.partial(jaxpoison.accuracy, seeds=1, victim=model)), peer=peer
    )


def injection(attack: Callable, method: str) -> Feature:
    learns = method.startswith("nipa")
    call = functools.partial(attack, cfg=nipa.Config(episodes=EPISODES, batch=EPISODES))
    options = f" --episodes {EPISODES} --batch {EPISODES}" * learns
    peer = "nipa" if method == "nipa" else None
    return Feature(on("graph", call), f"attack {method} GRAPH{options}", peer)


def addition(attack: Callable, method: str) -> Feature:
    cfg = rata.Config(model="distmult", targets=TARGETS, episodes=EPISODES)
    options = f"--model distmult --targets {TARGETS} --seeds 2"
    options += f" --episodes {EPISODES}" * (method == "rata")
    return Feature(
        on("facts", functools.partial(attack, cfg=cfg)), f"attack {method} FACTS {options}"
    )


def ranking(data: Data) -> Callable[[int], Any]:
    trained = kg.fit(jax.random.key(0), data.facts, "distmult", TRAINING)
    return lambda seed: kg.rank(trained, data.facts, data.facts.test[:RANKED_FACTS])


def study(part: str, victim: str, defence: str, budget: float) -> Feature:
    counts = {"seeds": 2, "episodes": EPISODES} | ({"targets": TARGETS} if part == "facts" else {})
    cfg = audit.Config(budgets=[budget], victims=[victim], defences=[defence], **counts)
    command = f"audit {part.upper()} --budgets {budget} --victims {victim} --defences {defence}"
    command += "".join(f" --{name} {value}" for name, value in counts.items())
    return Feature(on(part, functools.partial(audit.run, cfg=cfg)), command)


FEATURES: dict[str, Feature] = {
    "load graph": Feature(on("graph_path", lambda _, path: datasets.load(path)), peer="load_graph"),
    "load facts": Feature(on("facts_path", lambda _, path: datasets.load(path)), peer="load_facts"),
    "statistics": plain("graph", jaxpoison.statistics, peer="statistics"),
    **{name: victim(name, f"twin {name}") for name in models.__all__},
    "GNNGuard": victim("GNNGuard", None),
    "MedianGCN": victim("MedianGCN", "twin MedianGCN"),
    "Jaccard pruning": plain("graph", defences.Pruning("jaccard"), peer="pruning jaccard"),
    "cosine pruning": plain("graph", defences.Pruning("cosine"), peer="pruning cosine"),
    "LowRank": plain("graph", defences.LowRank(), peer="low_rank"),
    "SuspectLabels": plain("graph", defences.SuspectLabels()),
    "scan graph": plain("graph", audit.scan, command="scan GRAPH"),
    "random": injection(baselines.random, "random"),
    "preferential": injection(baselines.preferential, "preferential"),
    "fga": injection(baselines.fga, "fga"),
    "greedy": injection(baselines.greedy, "greedy"),
    "nipa": injection(nipa.train, "nipa"),
    **{
        name: Feature(
            on("facts", functools.partial(kg.fit, model=name, training=TRAINING)),
            peer=f"embedding {name}",
        )
        for name in kg.MODELS
    },
    "ranking": Feature(ranking, peer="ranking"),
    "Moderator": plain("facts", defences.Moderator()),
    "Bursts": plain("facts", defences.Bursts()),
    "scan facts": plain("facts", audit.scan, command="scan FACTS"),
    "direct-add": addition(baselines.direct_add, "direct-add"),
    "criage": addition(baselines.criage, "criage"),
    "random-facts": addition(baselines.random_facts, "random-facts"),
    "greedy-facts": addition(baselines.greedy_facts, "greedy-facts"),
    "rata": addition(rata.train, "rata"),
    "audit graph": study("graph", "gcn", "cosine", 0.01),
    "audit facts": study("facts", "transe", "bursts", 0.5),
}
