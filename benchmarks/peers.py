"""DeepRobust's NIPA and PyG's GCN, set up as fast as their public interfaces allow."""

import contextlib
import io
import sys
import time
import warnings

import networkx as nx
import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
import torch
from torch_geometric.nn import GCNConv

from jaxpoison.graph.data import Graph

warnings.filterwarnings("ignore", module="torch|deeprobust|peers")

FEATURE_LAYOUTS = ("dense", "coo", "csr")


def tensor(matrix: sp.sparray, layout: str, device: str) -> torch.Tensor:
    dense = torch.tensor(matrix.toarray(), dtype=torch.float32, device=device)
    return {"dense": dense, "coo": dense.to_sparse(), "csr": dense.to_sparse_csr()}[layout]


def deeprobust_steps_per_second(
    graph: Graph, ratio: float, layout: str, steps: int, device: str
) -> float:
    """Its environment alone: random actions and no Q update, which favours it."""
    # DeepRobust 0.2.11 imports a path that SciPy has removed.
    sys.modules["scipy.sparse.linalg.eigen.arpack"] = scipy.sparse.linalg
    with contextlib.redirect_stdout(io.StringIO()):
        from deeprobust.graph.defense import GCN
        from deeprobust.graph.rl.env import GraphNormTool, StaticGraph
        from deeprobust.graph.rl.nipa_env import NodeInjectionEnv

        injected = int(ratio * graph.num_nodes)
        real = graph.features.to_scipy()
        features = tensor(sp.vstack([real, real[:injected]]), layout, device)
        labels = torch.tensor(
            np.concatenate([graph.labels, graph.labels[:injected]]), device=device
        )
        StaticGraph.graph = nx.from_scipy_sparse_array(graph.adjacency())
        StaticGraph.graph.add_nodes_from(range(len(features)))
        model = GCN(features.shape[1], 16, len(graph.classes), device=device).to(device)
        model.norm_tool = GraphNormTool(normalize=True, gm="gcn", device=device)
        neighbours = nx.to_dict_of_lists(StaticGraph.graph)
        env = NodeInjectionEnv(
            features, labels, graph.idx_train, graph.idx_val, neighbours, model, ratio
        )
    env.init_overall_steps()
    seconds = []
    for _ in range(steps + 1):
        started = time.perf_counter()
        env.setup()
        while not env.isActionFinished():
            env.step(env.uniformRandActions())
        seconds.append(time.perf_counter() - started)
    return steps / sum(seconds[1:])


def pyg_fit(graph: Graph, layout: str, seed: int, device: str) -> tuple[float, float]:
    """Seconds and test accuracy of the standard victim.

    The normalisation is cached, the adjacency is CSR, and validation shares the first layer.
    """
    torch.manual_seed(seed)
    features = tensor(graph.features.to_scipy(), layout, device)
    adjacency = tensor(graph.adjacency(), "csr", device)
    labels = torch.tensor(np.searchsorted(graph.classes, graph.labels), device=device)
    train, val, test = (
        torch.tensor(part, device=device)
        for part in (graph.idx_train, graph.idx_val, graph.idx_test)
    )
    started = time.perf_counter()
    first = GCNConv(features.shape[1], 16, cached=True).to(device)
    second = GCNConv(16, len(graph.classes), cached=True).to(device)
    weights = [*first.parameters(), *second.parameters()]
    optimiser = torch.optim.Adam(weights, lr=0.01, weight_decay=5e-4, fused=True)
    best, best_correct = None, -1
    for _ in range(201):
        hidden = first(features, adjacency).relu()
        with torch.no_grad():
            predicted = second(hidden, adjacency).argmax(dim=1)
        correct = int((predicted[val] == labels[val]).sum())
        if correct > best_correct:
            best, best_correct = predicted, correct
        optimiser.zero_grad()
        logits = second(torch.nn.functional.dropout(hidden, 0.5), adjacency)
        torch.nn.functional.cross_entropy(logits[train], labels[train]).backward()
        optimiser.step()
    accuracy = float((best[test] == labels[test]).float().mean())
    return time.perf_counter() - started, accuracy
