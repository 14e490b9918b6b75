"""Synthetic data for the speed benchmarks, of kinds on which no default was chosen."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

import jaxpoison
from jaxpoison import datasets

SIZES = {"small": 300, "medium": 3_000, "large": 30_000}
HUBS = 3


def hubbed_graph(nodes: int) -> jaxpoison.Graph:
    """64 dense features, 40 classes, and hubs that each link to a third of the nodes."""
    graph, rng = datasets.synthetic(7, nodes, 40, 64, 8.0, dense=True), np.random.default_rng(7)
    adjacency = graph.adjacency().tolil()
    for hub in range(HUBS):
        adjacency[hub, HUBS + rng.permutation(nodes - HUBS)[: nodes // 3]] = 1
    adjacency = adjacency.maximum(adjacency.T)
    return jaxpoison.Graph.create(adjacency, graph.features.to_scipy(), graph.labels)


def worded_graph(nodes: int) -> jaxpoison.Graph:
    """Bags of 1,000 words, and 8 classes."""
    return datasets.synthetic(7, nodes, 8, 1000, 6.0)


def arxiv_sized(seed: int, nodes: int = 170_000) -> jaxpoison.Graph:
    return datasets.synthetic(seed, nodes, 40, 128, 14.2, dense=True)


GRAPHS = {"dense": hubbed_graph, "words": worded_graph}


@dataclasses.dataclass
class Data:
    """One size's files, written into `folder` on first use."""

    folder: Path
    kind: str
    size: str

    @functools.cached_property
    def graph_path(self) -> Path:
        if not (path := self.folder / f"{self.kind}-{self.size}").exists():
            datasets.save(path, GRAPHS[self.kind](SIZES[self.size]))
        return path

    @functools.cached_property
    def facts_path(self) -> Path:
        if not (path := self.folder / f"facts-{self.size}").exists():
            datasets.save(path, datasets.synthetic_kg(7, SIZES[self.size] // 6))
        return path

    @functools.cached_property
    def graph(self) -> jaxpoison.Graph:
        return datasets.load(self.graph_path)

    @functools.cached_property
    def facts(self) -> jaxpoison.KnowledgeGraph:
        return datasets.load(self.facts_path)
