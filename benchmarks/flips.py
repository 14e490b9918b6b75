"""Attacks on edges and labels, beside their controls and other people's poisons.

python benchmarks/flips.py --peers path/to/peers --out flips.jsonl

`--peers` holds Pro-GNN's poisoned graphs (Jin et al., 2020) in `metattack/` and `nettack/`. Every
figure is in points of test accuracy lost by five fresh GCNs; for Nettack, on its targets.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
import scipy.sparse as sp
import tyro
from graphs import load, read

import jaxpoison
from jaxpoison import edges, labels

Part = Literal["metattack", "nettack", "labels", "others"]
CITATIONS, OTHERS = ("cora", "citeseer"), ("chameleon", "flickr", "amazon_computers")
# What names the cell, the graph, a config, and each method's attack or its file of poisoned edges.
Cell = tuple[dict[str, Any], jaxpoison.Graph, Any, dict[str, Any]]


def with_split(name: str, path: Path) -> tuple[jaxpoison.Graph, dict[str, Any]]:
    lists = json.loads(path.read_bytes())
    split = {part: np.array(lists[part]) for part in ("idx_train", "idx_val", "idx_test")}
    return load(name, 0).replace(**split).checked(), lists


def cells(part: Part, peers: Path, data: tuple[str, ...]) -> Iterator[Cell]:
    for name in data or (OTHERS if part == "others" else CITATIONS):
        if part == "metattack":
            graph, _ = with_split(name, peers / part / f"{name}_prognn_splits.json")
            for share in 0.05, 0.1, 0.2:
                theirs = peers / part / f"{name}_meta_adj_{share}.npz"
                methods = {part: theirs, "random": edges.random, "dice": edges.dice}
                about = {"data": name, "flips": share}
                yield about, graph, edges.Config(flips=share), methods | {"greedy": edges.greedy}
        elif part == "nettack":
            graph, lists = with_split(name, peers / part / f"{name}_nettacked_nodes.json")
            graph = graph.replace(idx_test=np.array(lists["attacked_test_nodes"]))
            for count in 1, 2, 5:
                theirs = peers / part / f"{name}_nettack_adj_{count}.0.npz"
                methods = {part: theirs, "random": edges.random, "greedy": edges.greedy}
                cfg = edges.Config(flips=count, targets=graph.idx_test)
                yield {"data": name, "flips": count}, graph, cfg, methods
        else:
            others = (edges, 0.05), (labels, 0.05)
            for threat, share in others if part == "others" else ((labels, 0.05), (labels, 0.1)):
                methods = {"random": threat.random, "greedy": threat.greedy, "agent": threat.train}
                about = {"data": name, "flips": share, "threat": threat.__name__.split(".")[1]}
                yield about, load(name, 0), threat.Config(flips=share), methods


def main(
    peers: Path,
    out: Path,
    parts: tuple[Part, ...] = ("metattack", "nettack", "labels", "others"),
    data: tuple[str, ...] = (),
    seed: int = 0,
) -> None:
    """Measure the rows that `out` lacks. `data` replaces each part's own graphs."""
    key = jax.random.key(seed)
    for part in parts:
        for about, graph, cfg, methods in cells(part, peers, data):
            for method, attack in methods.items():
                row = {"part": part, **about, "method": method, "seed": seed}
                if any(row.items() <= done.items() for done in read(out)):
                    continue
                if isinstance(attack, Path):
                    poison = graph.replace(
                        edges=np.stack(sp.triu(sp.load_npz(attack), 1).nonzero(), 1)
                    )
                else:
                    started, poison = time.perf_counter(), attack(key, graph, cfg).poison
                    row["seconds"] = round(time.perf_counter() - started, 1)
                row["lost"] = round(jaxpoison.evaluate(key, graph, poison).points_lost, 2)
                with out.open("a") as file:
                    print(json.dumps(row), file=file)
                print(row, flush=True)


if __name__ == "__main__":
    tyro.cli(main)
