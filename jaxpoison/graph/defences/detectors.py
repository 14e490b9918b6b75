"""Scores by which an injected node might stand out. Higher is more suspect."""

from typing import NamedTuple

import numpy as np
import scipy.stats

from jaxpoison._utils.memory import SCAN_OVERHEAD, require_room
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import lengths
from jaxpoison.graph.data.similarity import Similarity, feature_rows
from jaxpoison.graph.defences.suspect_labels import label_trust

# Set by hand: all pairs are compared while that takes about a second.
BLOCK, EXACT_NODES, HASH_ROUNDS, HASH_BITS = 1024, 8192, 3, 20
FOLDS = 5
ENTRY_BYTES, NODE_BYTES = 80, 1200  # measured; a node's include its row of the result


class LabelShift(NamedTuple):
    """Between the training and the validation labels."""

    distance: float  # total variation
    p_value: float  # of Pearson's test that they have one distribution


def suspicion(graph: GraphLike, every_label: bool = False) -> dict[str, np.ndarray]:
    """Each detector's score for each node; NaN where it has nothing to go on.

    The validation labels are trusted to judge the training ones. With `every_label`, parts of the
    split that were drawn are not: they are the user's training labels too, and are checked as such.
    """
    graph = as_graph(graph)
    require_scan_room(graph)
    similarity = Similarity.of(rows := feature_rows(graph))
    return {
        "degree": np.bincount(graph.edges.ravel(), minlength=graph.num_nodes).astype(float),
        # Rounded, or rows that were all normalised would be ranked by their rounding error.
        "feature_length": _rounded(lengths(rows)),
        "feature_count": np.diff(rows.indptr).astype(float),
        "near_duplicate": _rounded(_nearest(similarity)),
        "unlike_neighbours": -similarity.to_neighbours(graph.edges),
        "label_disagreement": label_disagreement(graph, every_label),
    }


def label_disagreement(graph: Graph, every_label: bool) -> np.ndarray:
    disagreement = np.full(graph.num_nodes, np.nan)
    for fold in _folds(graph) if every_label else [graph]:
        disagreement[fold.idx_train] = 1 - label_trust(fold)
    return disagreement


def label_shift(graph: Graph) -> LabelShift:
    parts = (graph.positions(part) for part in (graph.idx_train, graph.idx_val))
    counts = np.array([np.bincount(part, minlength=len(graph.classes)) for part in parts])
    shares = counts / counts.sum(axis=1, keepdims=True)
    distance = np.abs(shares[0] - shares[1]).sum() / 2
    return LabelShift(float(distance), float(scipy.stats.chi2_contingency(counts).pvalue))


def _folds(graph: Graph) -> list[Graph]:
    """Splits whose training sets hold each unvouched label once, beside all the others."""
    if not {"idx_train", "idx_val"} & set(graph.drawn):
        return [graph]
    parts = {"idx_train", *(graph.drawn if "idx_train" in graph.drawn else ["idx_val"])}
    nodes = np.sort(np.concatenate([getattr(graph, part) for part in parts]))
    known, nodes = np.union1d(nodes, graph.idx_val), np.random.default_rng(0).permutation(nodes)
    folds = np.array_split(nodes, min(FOLDS, len(nodes)))
    return [graph.replace(idx_train=fold, idx_val=np.setdiff1d(known, fold)) for fold in folds]


def require_scan_room(graph: Graph) -> None:
    (nodes, width), classes = graph.features.shape, len(graph.classes)
    entries = len(graph.features.data) + 2 * graph.num_edges
    needs = {
        "use fewer features or edges": ENTRY_BYTES * entries + 8.0 * (HASH_BITS + 16) * width,
        "use fewer classes or nodes": 32.0 * classes * (nodes + width) + NODE_BYTES * nodes,
    }
    require_room("the scan", needs, on_device=False, overhead=SCAN_OVERHEAD)


def _rounded(values: np.ndarray) -> np.ndarray:
    unit = 1e-4 * (np.abs(values).max() or 1)
    return np.round(values / unit) * unit


def _nearest(similarity: Similarity) -> np.ndarray:
    """Each row's cosine with the most alike other. Large graphs compare rows of a like hash."""
    (size, width), rng = similarity.rows.shape, np.random.default_rng(0)
    best, is_exact = np.full(size, -1.0), size <= EXACT_NODES
    for _ in range(1 if is_exact else HASH_ROUNDS):
        sides = similarity.rows @ rng.standard_normal((width, HASH_BITS), np.float32)
        order = np.lexsort((sides > np.median(sides, axis=0)).T)
        for some in np.array_split(order, -(-size // BLOCK)):
            others = order if is_exact else some
            values = np.where(some[:, None] == others[None], -1, similarity.between(some, others))
            best[some] = np.maximum(best[some], values.max(axis=1))
    return best
