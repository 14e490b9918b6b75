"""A small graph in a large one's image, on which an agent can afford to learn."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.seeding import host_rng
from jaxpoison.graph.attacks.budget import GROUP_SIZE
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.models import gcn
from jaxpoison.nipa.config import Config

MOST_CLASSES = 6  # about as many as the citation graphs have, on which the agent learns well
FEWEST_LABELLED, MOST_LABELLED_SHARE = 60, 0.4  # ten a class, but leaving test nodes
# Set by hand: enough edges to learn from, and few enough to be quick.
FEWEST_EDGES, MOST_EDGES, FEWEST_NODES = 100, 400, 10


def coarsened_attack(context: AttackContext, cfg: Config) -> tuple[AttackContext, Config]:
    """The same attack on a coarsened graph."""
    beliefs = np.asarray((context.unaimed if cfg.targets else context.objective).beliefs)
    graph = coarsen(host_rng(context.search_key), context.graph, beliefs)
    degree = min(context.budget.edges / context.budget.nodes, MOST_EDGES / FEWEST_NODES)
    edges = np.clip(cfg.ratio * graph.num_nodes * degree, FEWEST_EDGES, MOST_EDGES)
    ratio = min(max(edges / degree, FEWEST_NODES) / graph.num_nodes, 1.0)
    degree = min(degree, graph.num_nodes / 2)
    # Its nodes are not the graph's, so neither their ids nor a model trained on them carry over.
    whole: Any = dict.fromkeys(["targets", "target_class", "controls"])
    whole |= {"stage": "training", "model": gcn.Config()} if cfg.stage == "test" else {}
    small = dataclasses.replace(
        cfg, ratio=float(ratio), mean_degree=degree, search="exact", finalists=1, **whole
    )
    return AttackContext.of(context.search_key, graph, small), small


def coarsen(rng: np.random.Generator, graph: Graph, beliefs: np.ndarray) -> Graph:
    """Runs of nodes of one class and like degree become one node each, which keeps their share
    of the edges. Degrees, homophily and features carry over, as they would not to a subgraph.

    Unlabelled nodes take their class from the attacker's `[classes, nodes]` `beliefs`.
    """
    kinds = beliefs[:, : graph.num_nodes].argmax(axis=0)
    known = np.concatenate([graph.idx_train, graph.idx_val])
    kinds[known] = graph.positions(known)
    is_kept = np.isin(kinds, np.argsort(-np.bincount(kinds), kind="stable")[:MOST_CLASSES])
    degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
    order = np.lexsort((rng.random(graph.num_nodes), degrees, kinds))
    order = order[is_kept[order]]
    size = min(GROUP_SIZE, len(order))
    runs = np.empty(graph.num_nodes, int)
    runs[order] = np.arange(len(order)) * size // len(order)
    members = order[np.searchsorted(runs[order], np.arange(size))]
    # An edge to a class that is left out goes to a random node.
    runs[~is_kept] = rng.integers(size, size=(~is_kept).sum())
    arcs = np.concatenate([graph.edges, graph.edges[:, ::-1]])
    arcs = arcs[is_kept[arcs[:, 0]] & (_rank(arcs[:, 0], degrees) < _rank(arcs[:, 1], degrees))]
    # Evenly along the ends of lower degree, so that few of those are left with no edge.
    arcs = runs[arcs[np.lexsort((rng.random(len(arcs)), runs[arcs[:, 0]]))]]
    arcs = arcs[np.linspace(0, len(arcs), len(arcs) * size // len(order), False, dtype=int)]
    adjacency = sp.csr_array((np.ones(len(arcs)), tuple(arcs.T)), (size, size))
    rows = graph.features.to_scipy()[members]
    rows = rows[:, np.unique(rows.indices)]
    share = len(graph.idx_train) / graph.num_nodes
    labelled = int(min(max(share * size, FEWEST_LABELLED), MOST_LABELLED_SHARE * size))
    parts = np.split(rng.permutation(size), [labelled, 2 * labelled])
    split = dict(zip(("idx_train", "idx_val", "idx_test"), parts, strict=True))
    raw_graph = RawGraph.of_matrices(adjacency, rows, kinds[members], split=split, subject=None)
    return Graph.of(raw_graph, 0)


def _rank(nodes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return degrees[nodes] * len(degrees) + nodes
