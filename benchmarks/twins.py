"""Each built-in victim beside its PyG twin: test accuracy, and seconds for one training.

python benchmarks/twins.py

The twins have the same layers, dropout, optimiser and choice of epoch. Each is timed with the
faster of dense and CSR features, cached normalisation, and a first layer that validation shares.
"""

import json
import statistics
import time
from collections.abc import Callable

import jax
import peers
import torch
import torch_geometric.nn as pyg
import tyro
from features import model_of
from torch.nn import functional
from torch_geometric.utils import add_self_loops

import jaxpoison
from jaxpoison import models
from jaxpoison._utils.seeding import victim_keys
from jaxpoison.graph.models.train import fit_logits

# From the features, the adjacency, a model and the number of classes to the two halves of a twin.
Halves = tuple[list[torch.nn.Module], Callable, Callable]


def gcn(x, adjacency, model, classes) -> Halves:
    first = pyg.GCNConv(x.shape[1], model.hidden, cached=True)
    second = pyg.GCNConv(model.hidden, classes, cached=True)
    return [first, second], lambda: first(x, adjacency).relu(), lambda h: second(h, adjacency)


def median(x, adjacency, model, classes) -> Halves:
    edges = add_self_loops(adjacency.to_sparse_coo().indices())[0]
    middle = pyg.SimpleConv("median")
    layers, _, second = mlp(x, adjacency, model, classes)
    return layers, lambda: middle(layers[0](x), edges).relu(), lambda h: middle(second(h), edges)


def mlp(x, adjacency, model, classes) -> Halves:
    first, second = (
        torch.nn.Linear(x.shape[1], model.hidden),
        torch.nn.Linear(model.hidden, classes),
    )
    for layer in first, second:
        torch.nn.init.xavier_uniform_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    return [first, second], lambda: first(x).relu(), second


def appnp(x, adjacency, model, classes) -> Halves:
    layers, first, second = mlp(x, adjacency, model, classes)
    smooth = pyg.APPNP(model.steps, model.teleport, cached=True)
    return layers, first, lambda hidden: smooth(second(hidden), adjacency)


def sgc(x, adjacency, model, classes) -> Halves:
    layer = pyg.SGConv(x.shape[1], classes, model.hops, cached=True)
    return [layer], lambda: layer(x, adjacency), None


def sage(x, adjacency, model, classes) -> Halves:
    first, second = pyg.SAGEConv(x.shape[1], model.hidden), pyg.SAGEConv(model.hidden, classes)
    # The first layer's mean never changes, so it is taken once.
    dense = x.to_dense()
    means = first.propagate(adjacency, x=(dense, dense))
    means = means.to_sparse_csr() if x.is_sparse_csr else means
    return (
        [first, second],
        lambda: (first.lin_l(means) + first.lin_r(x)).relu(),
        lambda hidden: second(hidden, adjacency),
    )


def gat(x, adjacency, model, classes) -> Halves:
    edges = adjacency.to_sparse_coo().indices()
    first = pyg.GATConv(x.shape[1], model.hidden // model.heads, model.heads)
    second = pyg.GATConv(model.hidden, classes)
    return [first, second], lambda: functional.elu(first(x, edges)), lambda h: second(h, edges)


TWINS = {
    "GCN": gcn,
    "MedianGCN": median,
    "MLP": mlp,
    "SGC": sgc,
    "GraphSAGE": sage,
    "APPNP": appnp,
    "GAT": gat,
}


def twin_fit(
    name: str, graph: jaxpoison.Graph, layout: str, seed: int, **settings: int
) -> tuple[float, float]:
    model, data = model_of(name, **settings), jaxpoison.to_pyg(graph)
    x = peers.tensor(graph.features.to_scipy(), layout, "cpu")
    adjacency = peers.tensor(graph.adjacency(), "csr", "cpu")
    torch.manual_seed(seed)
    started = time.perf_counter()
    layers, first, second = TWINS[name](x, adjacency, model, int(data.y.max()) + 1)
    weights = [weight for layer in layers for weight in layer.parameters()]
    adam = torch.optim.Adam(
        weights, model.learning_rate, weight_decay=model.weight_decay, fused=True
    )
    best, most = None, -1
    for _ in range(model.epochs + 1):
        clean = noisy = hidden = first()
        if second:
            with torch.no_grad():
                clean = second(hidden)
            noisy = second(functional.dropout(hidden, model.dropout))
        right = clean.argmax(dim=1) == data.y
        if (correct := int(right[data.val_mask].sum())) > most:
            best, most = right, correct
        adam.zero_grad()
        functional.cross_entropy(noisy[data.train_mask], data.y[data.train_mask]).backward()
        adam.step()
    return time.perf_counter() - started, float(best[data.test_mask].float().mean())


def our_fit(name: str, graph: jaxpoison.Graph, key: jax.Array) -> tuple[float, float]:
    model, started = model_of(name), time.perf_counter()
    scores = jax.device_get(fit_logits(key[None], model.task(graph), model))[0]
    right = graph.classes[scores.argmax(axis=0)] == graph.labels
    return time.perf_counter() - started, float(right[graph.idx_test].mean())


def main(
    data: tuple[str, ...] = ("cora_ml", "citeseer"),
    names: tuple[str, ...] = tuple(models.__all__),
    seeds: int = 5,
) -> None:
    for name, graph in ((name, jaxpoison.datasets.load(each)) for each in data for name in names):
        keys = victim_keys(jax.random.key(0), seeds)
        cold = our_fit(name, graph, keys[0])[0]
        formats = ["dense"] if name == "SGC" else ["csr", "dense"]
        layout = min(formats, key=lambda each: twin_fit(name, graph, each, 0)[0])
        runs = [
            (*our_fit(name, graph, k), *twin_fit(name, graph, layout, i))
            for i, k in enumerate(keys)
        ]
        ours, accuracy, theirs, their_accuracy = zip(*runs, strict=True)
        row = {
            "accuracy": statistics.mean(accuracy),
            "pyg_accuracy": statistics.mean(their_accuracy),
            "cold_seconds": cold,
            "seconds": statistics.median(ours),
            "pyg_seconds": statistics.median(theirs),
        }
        print(
            name,
            graph.num_nodes,
            layout,
            json.dumps({k: round(v, 3) for k, v in row.items()}),
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
