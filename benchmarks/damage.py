"""Points of test accuracy that each attack costs fresh GCNs.

python benchmarks/damage.py --out damage.jsonl

Every run is appended to `--out` as it ends, and a rerun skips those that are there.
"""

import functools
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import baselines, hdqn, nipa

# The CPU's default batch on every device, so that rows from different devices compare.
BATCH = 8


def variant(
    attack: Callable = nipa.train, config: Callable = nipa.Config, **changes: Any
) -> Callable:
    settings = {"batch": BATCH, **changes}
    return lambda key, graph, ratio: attack(key, graph, config(ratio=ratio, **settings))


@functools.cache
def foreign_policy() -> Any:
    """Trained once, on the built-in synthetic graph."""
    return nipa.train(
        jax.random.key(0), jaxpoison.datasets.synthetic(), nipa.Config(batch=BATCH)
    ).policy


def transferred(key: jax.Array, graph: jaxpoison.Graph, cfg: nipa.Config) -> nipa.Result:
    return nipa.attack(key, graph, foreign_policy(), cfg)


# With learning off the order of episodes is immaterial, so they all run at once.
FROZEN = hdqn.Config(learning_rate=0.0, epsilon_start=0.05, epsilon_end=0.05)
METHODS = {
    "random": variant(baselines.random),
    "preferential": variant(baselines.preferential),
    "fga": variant(baselines.fga),
    "greedy": variant(baselines.greedy),
    "untrained": variant(episodes=64, batch=64, learning=FROZEN),
    "nipa-wo": variant(nipa.train_without_labels),
    "nipa": variant(),
    "transferred": variant(transferred),
    "literal-random": variant(baselines.random, features="literal"),
    "literal-nipa": variant(features="literal"),
    "paper": variant(config=nipa.Config.paper, batch=1),
    "with-structure2vec": variant(structure2vec=True, learning=hdqn.Config(minibatch=32)),
    "small-minibatch": variant(learning=hdqn.Config(minibatch=32)),
    "with-label-encoder": variant(label_encoder=True),
    "sign-reward": variant(reward="sign"),
    "random-starts": variant(one_label_starts=False),
    "one-finalist": variant(finalists=1),
}


def summarise(rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table for each data set: mean ± standard error (splits)."""
    cells = defaultdict(list)
    for row in rows:
        cells[row["data"], row["method"], row["ratio"]].append(
            100 * (row["clean"] - row["poisoned"])
        )
    ratios = sorted({ratio for _, _, ratio in cells})

    def cell(losses: list[float]) -> str:
        if len(losses) < 2:
            return f"{losses[0]:.1f} (1)" if losses else ""
        error = np.std(losses, ddof=1) / np.sqrt(len(losses))
        return f"{np.mean(losses):.1f} ± {error:.1f} ({len(losses)})"

    for data in sorted({row["data"] for row in rows}):
        clean = np.mean([*{r["seed"]: r["clean"] for r in rows if r["data"] == data}.values()])
        print(f"\n| {data}, clean {clean:.3f} |", " | ".join(map(str, ratios)), "|")
        print("|---" * (len(ratios) + 1) + "|")
        for method in METHODS:
            line = [cell(cells[data, method, ratio]) for ratio in ratios]
            if any(line):
                print(f"| {method} |", " | ".join(line), "|")


def main(
    out: Path,
    data: tuple[str, ...] = ("cora_ml", "citeseer"),
    ratios: tuple[float, ...] = (0.01, 0.02, 0.05, 0.1),
    methods: tuple[str, ...] = tuple(METHODS)[:7],
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4),
) -> None:
    """Run the grid; each seed draws a split, an attack and five victims."""
    rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    done = {(row["data"], row["ratio"], row["method"], row["seed"]) for row in rows}
    for run in itertools.product(data, ratios, methods, seeds):
        if run in done:
            continue
        name, ratio, method, seed = run
        graph, key = jaxpoison.datasets.load(name, seed), jax.random.key(seed)
        started = time.perf_counter()
        scores = jaxpoison.evaluate(key, graph, METHODS[method](key, graph, ratio).poison)
        row = dict(zip(("data", "ratio", "method", "seed"), run, strict=True)) | {
            "clean": round(scores.clean.mean(), 5),
            "poisoned": round(scores.poisoned.mean(), 5),
            "seconds": round(time.perf_counter() - started, 1),
            "device": jax.devices()[0].device_kind,
        }
        rows.append(row)
        with out.open("a") as file:
            print(json.dumps(row), file=file)
    summarise(rows)


if __name__ == "__main__":
    tyro.cli(main)
