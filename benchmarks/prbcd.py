"""Edge flips at test time beside PyG's PR-BCD, on one trained PyG GCN.

python benchmarks/prbcd.py --out prbcd.jsonl

The victim and PR-BCD have the settings of PyG's example, `contrib/rbcd_attack.py`. There PR-BCD
reads the true test labels; it is also run on the victim's predictions. Ours reads no test label. It
gets the victim as a function, and as the same weights in JAX. The first seed's times are cold.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
import torch
import tyro
from torch_geometric.contrib.nn import PRBCDAttack
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

import jaxpoison
from jaxpoison import Graph, edges
from jaxpoison.graph.data.graph import SparseRows

SHARE, HIDDEN, EPOCHS = 0.05, 16, 200


class Victim(torch.nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = GCNConv(features, HIDDEN, normalize=False)
        self.second = GCNConv(HIDDEN, classes, normalize=False)

    def forward(self, x: Any, edge_index: Any, edge_weight: Any = None) -> Any:
        links = gcn_norm(edge_index, edge_weight, len(x))
        return self.second(self.first(x, *links).relu(), *links)


def in_jax(params: dict[str, Any], graph: Any) -> jax.Array:
    def summed(terms: jax.Array) -> jax.Array:
        return jax.ops.segment_sum(terms, graph.receivers, len(graph.nodes))

    def layer(name: str, x: jax.Array) -> jax.Array:
        x = scale * (x @ params[f"{name}.lin.weight"].T)
        return scale * (x + summed(x[graph.senders])) + params[f"{name}.bias"][None]

    scale = jax.lax.rsqrt(1 + summed(jnp.ones((len(graph.senders), 1))))
    return layer("second", jax.nn.relu(layer("first", graph.nodes)))


def both_ways(graph: Graph) -> torch.Tensor:
    return torch.tensor(np.stack(graph.adjacency().nonzero()), dtype=torch.long)


def methods(graph: Graph, seed: int) -> tuple[Callable[[Graph], Any], dict[str, Callable]]:
    """The trained victim as a function, and each way to a poisoned graph."""
    torch.manual_seed(seed)
    x, labels = torch.tensor(graph.dense_features()).float(), torch.tensor(graph.labels).long()
    victim, links, train = Victim(x.shape[1], len(graph.classes)), both_ways(graph), graph.idx_train
    optimiser = torch.optim.Adam(victim.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(victim(x, links)[train], labels[train]).backward()
        optimiser.step()
    victim.requires_grad_(False)

    def predict(graph: Graph) -> torch.Tensor:
        return victim(x, both_ways(graph))

    def error(scores: Any, labels: Any, nodes: Any) -> torch.Tensor:
        return -(scores.argmax(-1)[nodes] == labels[nodes]).float().mean()

    def theirs(labels: torch.Tensor) -> Graph:
        attack = PRBCDAttack(victim, block_size=250_000, metric=error, lr=2_000, log=False)
        budget, nodes = int(SHARE * graph.num_edges), torch.tensor(graph.idx_test)
        found = attack.attack(x, links, labels, budget, nodes)[0].numpy()
        return graph.replace(edges=found.T[found[0] < found[1]])

    def ours(model: Any) -> Graph:
        cfg = edges.Config(flips=SHARE, stage="test", model=model)
        return edges.attack(jax.random.key(seed), graph, cfg).poison.apply(graph)

    params = {name: value.numpy() for name, value in victim.state_dict().items()}
    ported = jaxpoison.TrainedClassifier.of(graph, jaxpoison.Classifier(in_jax, in_jax), params)
    return predict, {
        "PR-BCD, true labels": lambda: theirs(labels),
        "PR-BCD, predictions": lambda: theirs(predict(graph).argmax(1)),
        "ours, by gradient": lambda: ours(ported),
        "ours, by queries": lambda: ours(predict),
    }


def main(out: Path, data: str = "cora", seeds: tuple[int, ...] = (0, 1, 2), only: str = "") -> None:
    """Each seed draws a split and a victim. `only` keeps the methods whose names start with it."""
    for seed in seeds:
        graph = jaxpoison.datasets.load(data, seed)
        rows = graph.dense_features()
        rows = SparseRows.of(sp.csr_array(rows / rows.sum(axis=1, keepdims=True)))
        graph, test = graph.replace(features=rows), graph.idx_test
        predict, attacks = methods(graph, seed)
        for method in [name for name in attacks if name.startswith(only)]:
            if seed == seeds[0]:
                jax.clear_caches()
            started, poisoned = time.perf_counter(), attacks[method]()
            row = {"data": data, "seed": seed, "method": method}
            row["seconds"] = round(time.perf_counter() - started, 1)
            clean, left = (
                100 * np.mean(predict(it).numpy().argmax(1)[test] == graph.labels[test])
                for it in (graph, poisoned)
            )
            row |= {"clean": round(float(clean), 2), "lost": round(float(clean - left), 2)}
            row["flips"] = (graph.adjacency() != poisoned.adjacency()).nnz // 2
            with out.open("a") as file:
                print(json.dumps(row), file=file)
            print(row, flush=True)


if __name__ == "__main__":
    tyro.cli(main)
