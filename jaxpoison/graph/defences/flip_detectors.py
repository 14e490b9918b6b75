"""Scores by which a planted edge or a flipped label might stand out. Higher is more suspect."""

import numpy as np
from scipy.special import softmax

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.defences.detectors import label_disagreement, require_scan_room
from jaxpoison.graph.defences.suspect_labels import trusted_scores

SHARPNESS = 8.0  # turns ridge scores, which run from 0 to about 1, into probabilities; set by hand


def edge_suspicion(graph: Graph) -> dict[str, np.ndarray]:
    """Each detector's score for each of `graph.edges`."""
    require_scan_room(graph)
    adjacency, (first, second) = graph.adjacency(), graph.edges.T
    beliefs, degrees = _beliefs(graph), np.diff(adjacency.indptr)
    return {
        "unlike_ends": -Similarity.among(graph).along(graph.edges),
        "no_shared_neighbours": -Similarity.of(adjacency, "jaccard").along(graph.edges),
        "class_disagreement": 1 - np.einsum("ij,ij->i", beliefs[first], beliefs[second]),
        # What a GCN weighs it by, and so how much an attacker gets from it.
        "edge_weight": ((degrees[first] + 1.0) * (degrees[second] + 1)) ** -0.5,
        "at_training_node": graph.mask("idx_train")[graph.edges].any(axis=1).astype(float),
    }


def label_suspicion(graph: Graph) -> dict[str, np.ndarray]:
    """Each detector's score for each node; NaN for one whose label is not checked."""
    require_scan_room(graph)
    disagreement, adjacency = label_disagreement(graph, True), graph.adjacency()
    nodes = np.flatnonzero(~np.isnan(disagreement) & np.isin(graph.labels, graph.classes))
    votes, against = adjacency[nodes] @ _beliefs(graph), np.full(graph.num_nodes, np.nan)
    own = votes[np.arange(len(nodes)), graph.positions(nodes)]
    against[nodes] = 1 - (own + 0.5) / (votes.sum(axis=1) + 1)
    return {"label_disagreement": disagreement, "neighbour_disagreement": against}


def _beliefs(graph: Graph) -> np.ndarray:
    """`[nodes, classes]`: the known labels, and elsewhere a model of the validation labels."""
    beliefs = softmax(SHARPNESS * trusted_scores(graph), axis=1)
    known = np.r_[graph.idx_train, graph.idx_val]
    beliefs[known] = np.eye(len(graph.classes))[graph.positions(known)]
    return beliefs
