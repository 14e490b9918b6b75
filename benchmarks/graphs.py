"""NIPA on nine graphs, beside `greedy`, Random and the controls that show what the policy adds.

python benchmarks/graphs.py --out graphs.jsonl            # all of it; repeat it to go on
python benchmarks/graphs.py --out graphs.jsonl --data     # only print the tables

`JAXPOISON_DATA` names the folder of the data sets. Several processes may share one `--out`.
"""

import collections
import dataclasses
import json
import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import baselines, gcn, nipa

# Graphs with a name are read by it, as their largest component. Only `TUNED` ones had a say in the
# defaults.
FILES: dict[str, tuple[str, dict[str, Any]]] = {
    "dblp": ("dblp.npz", {}),
    "flickr": ("flickr.npz", {}),
    "amazon_computers": ("amazon_computers.npz", {}),
    "chameleon": ("musae/chameleon", {"bins": 5}),
    "PTBR": ("musae/PTBR", {"node_columns": "label=mature"}),
}
GRAPHS = "cora_ml", "citeseer", "cora", "polblogs", *FILES
TUNED = "cora_ml", "citeseer", "flickr", "chameleon"
SEEDS = {0.01: (0, 1, 2), 0.05: (0,)}
WIDTHS = 16, 64, 256


@dataclasses.dataclass(frozen=True)
class FirstInput:
    """A `QNetwork` that does not learn: its value is the first input, the best estimate of gain."""

    def init(self, key: Any, env: Any) -> dict[str, Any]:
        return {"unused": np.zeros(1, np.float32)}

    def encode(self, params: Any, env: Any, situation: Any) -> None:
        return None

    def values(self, params: Any, level: int, encoding: None, options: Any) -> Any:
        return options.candidates.features[:, 0]


def untrained(key: Any, graph: Any, cfg: nipa.Config) -> Any:
    small = nipa.Environment.create(key, jaxpoison.datasets.synthetic(nodes=300))
    return nipa.attack(key, graph, nipa.Network().init(key, small), cfg)


def same_inputs(key: Any, graph: Any, cfg: nipa.Config) -> Any:
    network = FirstInput()
    return nipa.attack(key, graph, network.init(key, None), replaced(cfg, network=network))


replaced = dataclasses.replace
MAIN = {"nipa": nipa.train, "greedy": baselines.greedy, "random": baselines.random}
CONTROLS = {
    "no learning": lambda key, graph, cfg: nipa.attack(key, graph, cfg=cfg),
    "untrained": untrained,
    "same inputs": same_inputs,
    "no labels": lambda key, graph, cfg: nipa.train(key, graph, replaced(cfg, labelled=False)),
}


def load(name: str, seed: int) -> jaxpoison.Graph:
    if name not in FILES:
        return jaxpoison.datasets.load(name, seed)
    path, options = FILES[name]
    return jaxpoison.datasets.load(Path(os.environ["JAXPOISON_DATA"], path), seed, **options)


def read(out: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []


def measure(
    name: str, ratio: float, seed: int, methods: tuple[str, ...], wide: bool, out: Path
) -> None:
    graph, key, has_controls = load(name, seed), jax.random.key(seed), (ratio, seed) == (0.01, 0)
    about, clean = {"data": name, "ratio": ratio, "seed": seed}, {}
    done = {row["method"] for row in read(out) if about.items() <= row.items()}
    for method in methods:
        if method in done or (method in CONTROLS and not has_controls):
            continue
        started = time.perf_counter()
        poison = (MAIN | CONTROLS)[method](key, graph, nipa.Config(ratio=ratio)).poison
        row = about | {"method": method, "seconds": round(time.perf_counter() - started, 1)}
        for width in WIDTHS if wide and method == "nipa" and seed == 0 else WIDTHS[:1]:
            victim = gcn.Config(hidden=width)
            if width not in clean:
                clean[width] = 100 * jaxpoison.accuracy(key, graph, victim=victim).mean()
            poisoned = 100 * jaxpoison.accuracy(key, poison.apply(graph), victim=victim).mean()
            row[f"lost {width}"] = round(clean[width] - poisoned, 2)
        row |= {"clean": round(clean[WIDTHS[0]], 2), "device": jax.devices()[0].device_kind}
        with out.open("a") as file:
            print(json.dumps(row), file=file)


def print_tables(rows: list[dict[str, Any]]) -> None:
    """Points of test accuracy lost, as Markdown."""
    lost = collections.defaultdict(dict)
    for row in rows:
        for width in WIDTHS:
            if f"lost {width}" in row:
                lost[row["data"], row["ratio"], row["method"], width][row["seed"]] = row[
                    f"lost {width}"
                ]

    def table(columns: dict[str, tuple], seeds: tuple[int, ...]) -> None:
        print("\n| Graph |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
        for name in GRAPHS:
            cells = ([lost[name, *each].get(seed) for seed in seeds] for each in columns.values())
            shown = ("not run" if None in cell else f"{np.mean(cell):z.1f}" for cell in cells)
            print(f"| {name}{'' if name in TUNED else ' (unseen)'} |", " | ".join(shown), "|")

    for ratio, seeds in SEEDS.items():
        table({f"{method}, r = {ratio}": (ratio, method, 16) for method in MAIN}, seeds)
    table({method: (0.01, method, 16) for method in ("nipa", "greedy", *CONTROLS)}, (0,))
    table({f"{n} wide, r = {r}": (r, "nipa", n) for r in SEEDS for n in WIDTHS}, (0,))


def main(
    out: Path,
    data: tuple[str, ...] = GRAPHS,
    ratios: tuple[float, ...] = tuple(SEEDS),
    seeds: tuple[int, ...] = SEEDS[0.01],
    methods: tuple[str, ...] = (*MAIN, *CONTROLS),
    wide: bool = True,
) -> None:
    """Measure the cells that `out` lacks, and print the tables. `wide` adds the wider victims."""
    for name in data:
        for ratio in ratios:
            for seed in sorted({*SEEDS[ratio]} & {*seeds}):
                measure(name, ratio, seed, methods, wide, out)
        jax.clear_caches()
    print_tables(read(out))


if __name__ == "__main__":
    tyro.cli(main)
