"""NIPA without labels against LPGIA's poison (Zhu et al., 2024), on its split and budget.

python benchmarks/lpgia.py cora_lpgia.npz citeseer_lpgia.npz

Each file is a graph that LPGIA poisoned, laid out as `poisoned.npz`. LPGIA chooses its nodes'
features, so NIPA's are optimised.
"""

from pathlib import Path

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import baselines, nipa


def main(files: tyro.conf.Positional[list[Path]], seed: int = 0) -> None:
    key = jax.random.key(seed)
    for path in files:
        theirs = jaxpoison.datasets.load(path)
        real, nodes = theirs.num_real, len(theirs.idx_injected)
        graph = theirs.replace(
            edges=theirs.edges[theirs.edges.max(axis=1) < real],
            features=type(theirs.features).of(theirs.features.to_scipy()[:real]),
            labels=theirs.labels[:real],
            idx_injected=np.zeros(0, int),
            origin=None,
        ).checked()
        edges = theirs.num_edges - graph.num_edges
        budget = {"ratio": nodes / real, "mean_degree": edges / nodes}
        cfg = nipa.Config(labelled=False, features="optimised", **budget)
        poisoned = {"LPGIA": theirs}
        for name, attack in {"Random": baselines.random, "NIPA": nipa.train}.items():
            poisoned[name] = attack(key, graph, cfg).poison.apply(graph)
            assert (poisoned[name].num_nodes, poisoned[name].num_edges) == (
                real + nodes,
                theirs.num_edges,
            )
        clean = jaxpoison.accuracy(key, graph).mean()
        lost = {k: 100 * (clean - jaxpoison.accuracy(key, v).mean()) for k, v in poisoned.items()}
        print(path.name, *(f"{name} {points:.1f}" for name, points in lost.items()), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
