"""DeepRobust, set up as fast as its public interface allows."""

import contextlib
import importlib
import io
import sys
import time
import warnings
from types import ModuleType

import networkx as nx
import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
import torch

from jaxpoison.graph.data.graph import Graph

warnings.filterwarnings("ignore", module="torch|deeprobust|peers")

FEATURE_LAYOUTS = ("dense", "coo", "csr")


def tensor(matrix: sp.sparray, layout: str, device: str) -> torch.Tensor:
    entries = matrix.tocoo()
    places, values = np.stack(entries.coords), entries.data.astype(np.float32)
    coo = torch.sparse_coo_tensor(places, values, entries.shape, device=device).coalesce()
    return {"dense": coo.to_dense, "coo": coo.coalesce, "csr": coo.to_sparse_csr}[layout]()


def deeprobust_defences() -> ModuleType:
    # DeepRobust 0.2.11 imports a path that SciPy has removed.
    sys.modules["scipy.sparse.linalg.eigen.arpack"] = scipy.sparse.linalg
    return importlib.import_module("deeprobust.graph.defense")


def deeprobust_steps_per_second(
    graph: Graph, ratio: float, layout: str, steps: int, device: str
) -> float:
    """Its environment alone: random actions and no Q update, which favours it."""
    with contextlib.redirect_stdout(io.StringIO()):
        defences = deeprobust_defences()
        from deeprobust.graph.rl.env import GraphNormTool, StaticGraph
        from deeprobust.graph.rl.nipa_env import NodeInjectionEnv

        injected = int(ratio * graph.num_nodes)
        real = graph.features.to_scipy()
        features = tensor(sp.vstack([real, real[:injected]]), layout, device)
        labels = torch.tensor(np.resize(graph.labels, len(features)), device=device)
        StaticGraph.graph = nx.from_scipy_sparse_array(graph.adjacency())
        StaticGraph.graph.add_nodes_from(range(len(features)))
        model = defences.GCN(features.shape[1], 16, int(labels.max()) + 1, device=device).to(device)
        model.norm_tool = GraphNormTool(normalize=True, gm="gcn", device=device)
        neighbours = nx.to_dict_of_lists(StaticGraph.graph)
        env = NodeInjectionEnv(
            features, labels, graph.idx_train, graph.idx_val, neighbours, model, ratio
        )
    env.init_overall_steps()
    seconds = []
    for _ in range(steps + 1):
        started = time.perf_counter()
        env.context()
        while not env.isActionFinished():
            env.step(env.uniformRandActions())
        seconds.append(time.perf_counter() - started)
    return steps / sum(seconds[1:])
