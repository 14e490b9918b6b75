"""What `Bursts`, at its defaults, wins back from RATA, and what it costs on clean data.

python benchmarks/bursts.py
"""

import jax
import tyro

import jaxpoison
from jaxpoison import defences, kg, rata


def main(data: str = "wn18", model: str = "transe", seed: int = 0, seeds: int = 2) -> None:
    graph, key, bursts = jaxpoison.datasets.load(data), jax.random.key(seed), defences.Bursts()
    result = rata.train(key, graph, rata.Config(model=model, budget="50%"))
    for defence in None, bursts:
        print(
            defence, jaxpoison.evaluate(key, graph, result.poison, seeds, defence=defence), sep="\n"
        )
    victims = result.victim, kg.fit(key, bursts(graph), model)
    print(
        "clean Hits@10, without and with it:", *(kg.rank(each, graph).hits(10) for each in victims)
    )


if __name__ == "__main__":
    tyro.cli(main)
