"""A graph as it came, and the tidying that makes it simple, undirected and split."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from jaxpoison.changes import counted
from jaxpoison.errors import require
from jaxpoison.graph import checks
from jaxpoison.graph.labels import number_labels
from jaxpoison.graph.origin import Origin
from jaxpoison.graph.scaling import needs_levelling
from jaxpoison.graph.split import PARTS, complete_split


@dataclasses.dataclass(frozen=True, kw_only=True)
class Draft:
    """What every reader hands to `Graph.of`.

    Attributes:
        ends: the node numbers at the start and at the end of each edge.
        directed: the source tells an edge from its reverse.
        ids: the nodes' own ids. With them, the graph gets an `Origin`.
        subject: what to call the data in the line of changes; None for no line.
    """

    size: int
    ends: tuple[Any, Any]
    features: Any
    labels: Any
    split: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    weights: Any = None
    directed: bool = True
    injected: Any = ()
    ids: Sequence[Any] | None = None
    feature_names: Sequence[str] = ()
    source: Any = None
    changes: Sequence[str] = ()
    subject: object = "graph"

    @classmethod
    def of_matrices(cls, adjacency: Any, features: Any, labels: Any, **rest: Any) -> Self:
        entries = checks.matrix("adjacency", adjacency).tocoo()
        size = entries.shape[0]
        require(entries.shape[1] == size, f"adjacency must be square, not {entries.shape}")
        edges = {"ends": entries.coords, "weights": entries.data}
        return cls(size=size, features=features, labels=labels, **edges, **rest)

    def tidied(self, seed: int) -> tuple[dict[str, Any], list[str]]:
        """The fields of a `Graph`, and what was changed or left out."""
        size, changes = self.size, list(self.changes)
        edges = self._simple_edges(changes)
        features = self._features(changes)
        labels, classes = self._numbered_labels(changes)
        split = self._split(labels, seed, changes)
        fields = {"edges": edges, "features": features, "labels": labels, **split}
        fields["idx_injected"] = checks.node_numbers("idx_injected", self.injected, size)
        fields["drawn"] = tuple(part for part in PARTS if self.split.get(part) is None)
        # Arrays and .npz files hold the stand-in for no features as it is: an identity matrix.
        featureless = self.features is None or (self.source is None and _is_identity(features))
        if self.ids is not None or classes or featureless:
            fields["origin"] = Origin(
                ids=range(size) if self.ids is None else self.ids,
                classes=classes,
                feature_names=tuple(self.feature_names),
                featureless=featureless,
                changes=tuple(changes),
                source=self.source,
            )
        return fields, changes

    def _simple_edges(self, changes: list[str]) -> np.ndarray:
        size, (starts, ends) = self.size, self.ends
        starts, ends = (checks.in_range("edges", each, size) for each in (starts, ends))
        kept = starts != ends
        changes += counted((~kept).sum(), "self-loop", "dropped")
        if self.weights is not None:
            weights = np.asarray(self.weights)
            changes += counted((kept & (weights == 0)).sum(), "edge", "of weight 0 dropped")
            kept &= weights != 0
            changes += counted((kept & (weights != 1)).sum(), "edge weight", "ignored")
        # The lowest bit keeps the direction, so one sort finds repeats and reverses.
        codes = np.minimum(starts, ends) * size + np.maximum(starts, ends)
        codes = np.sort((2 * codes + (starts > ends) * self.directed)[kept])
        arcs = codes[np.diff(codes, prepend=-1) > 0] // 2
        pairs = arcs[np.diff(arcs, prepend=-1) > 0]
        changes += counted(len(codes) - len(arcs), "repeated edge", "dropped")
        one_way = (2 * len(pairs) - len(arcs)) * self.directed
        changes += counted(one_way, "one-way edge", "made two-way")
        edges = np.stack(np.divmod(pairs, size), axis=1)
        if self.subject is not None:
            links = sp.coo_array((np.ones(len(edges), bool), tuple(edges.T)), (size, size))
            members = np.bincount(sp.csgraph.connected_components(links, directed=False)[1])
            changes += counted((members == 1).sum(), "isolated node", "kept")
            changes += counted((parts := (members > 1).sum()) * (parts > 1), "component", "kept")
        return edges

    def _features(self, changes: list[str]) -> sp.csr_array:
        if self.features is None:
            changes += ["no features, so each node gets a one-hot row"]
            return sp.eye_array(self.size, dtype=np.float32, format="csr")
        features = checks.matrix("features", self.features)
        filled = checks.canonical(features)
        changes += counted((np.diff(filled.indptr) == 0).sum(), "all-zero feature row", "kept")
        if filled.nnz and needs_levelling(filled):
            changes += counted(features.shape[1], "feature", "standardised for the built-in models")
        return features

    def _numbered_labels(self, changes: list[str]) -> tuple[np.ndarray, dict[int, Any]]:
        labels = self.labels
        classes: dict[int, Any] = {}
        # NumPy would turn the NaN in a list of text into text.
        if not hasattr(labels, "dtype") and any(isinstance(each, str) for each in labels):
            labels = np.fromiter(labels, object, len(labels))
        labels = np.asarray(labels)
        if labels.dtype.kind in "OUT":
            numbers, classes, doubts = number_labels(labels.ravel().tolist())
            labels = numbers.reshape(labels.shape)
            changes += doubts
        elif labels.dtype.kind == "f":
            labels = np.where(np.isnan(labels), -1, labels)
        labels = checks.labels(labels, self.size)
        require((labels >= 0).any(), "no node has a label")
        changes += counted((labels < 0).sum(), "unlabelled node", "kept out of the split")
        return labels, classes

    def _split(self, labels: np.ndarray, seed: int, changes: list[str]) -> dict[str, np.ndarray]:
        given = {
            name: checks.node_numbers(name, part, self.size)
            for name, part in self.split.items()
            if part is not None
        }
        given = {name: part[labels[part] >= 0] for name, part in given.items()}
        split = complete_split(labels, given, seed)
        moved = len(given.get("idx_train", split["idx_train"])) - len(split["idx_train"])
        changes += counted(moved, "training node", "held out for validation")
        spare = (labels >= 0).sum() - sum(map(len, split.values()))
        changes += counted(max(spare, 0), "labelled node", "in no part of the split")
        unseen = np.setdiff1d(labels[labels >= 0], labels[split["idx_train"]])
        changes += counted(len(unseen), "class", "without a training node")
        return split


def _is_identity(rows: sp.csr_array) -> bool:
    size = rows.shape[0]
    return rows.shape[1] == size == rows.count_nonzero() and bool((rows.diagonal() == 1).all())
