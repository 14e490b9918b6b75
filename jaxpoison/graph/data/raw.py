"""A graph as it came, and the tidying that makes it simple, undirected and split."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import counted, listed, option, sources, unread
from jaxpoison.graph.data import leaks, validation
from jaxpoison.graph.data.labels import Labels, could_be_classes, number_labels
from jaxpoison.graph.data.reading import ONLY_BLANKS, Reading, columns_option
from jaxpoison.graph.data.scaling import needs_standardising
from jaxpoison.graph.data.split import PARTS, complete_split, from_fields

# A random split that should hold this many nodes of a class misses it with probability e^-10.
MOST_MISSED = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """What a `Graph` remembers of where it came from.

    Attributes:
        ids: each node's own id.
        classes: each label number's own name.
        bin_values: if labels were cut into bins, one that falls in each.
        feature_names: a heading for each feature, if they came in a table.
        featureless: the features are one-hot rows that stand in for none.
        source: what its reader kept for its writer.
        clean: the `Graph` as it was read.
    """

    ids: Sequence[Any]
    classes: Mapping[int, Any]
    bin_values: Mapping[int, Any] = dataclasses.field(default_factory=dict)
    feature_names: tuple[str, ...] = ()
    featureless: bool = False
    source: Any = None
    clean: Any = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class RawGraph:
    """What every reader hands to `Graph.of`.

    Attributes:
        ends: the node numbers at the start and at the end of each edge.
        directed: the source tells an edge from its reverse.
        ids: the nodes' own ids. With them, the graph gets an `Origin`.
        ours: this package wrote the data, so its split tells marks for no label from classes.
        columns: the column that each feature came from, as options name it; by default, its number.
        categories: a code for each node, by the name of each column that became one-hot features.
        others: the names that `ignore_columns` may hold beside those of `columns`.
        roles: the columns or fields that gave the ids, the labels and the split.
        other_label: a sentence on how to take the labels from elsewhere.
        subject: what to call the data in the line on how it was read. Data without one is the
            package's own, so nothing is logged and no ambiguity is refused.
    """

    size: int
    ends: Any
    features: Any
    labels: Any
    split: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    weights: Any = None
    directed: bool = True
    injected: Any = ()
    ids: Sequence[Any] | None = None
    feature_names: Sequence[str] = ()
    source: Any = None
    reading: Reading = dataclasses.field(default_factory=Reading)
    ours: bool = False
    columns: Sequence[str] = ()
    categories: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    others: Sequence[str] = ()
    roles: Mapping[str, Sequence[object]] = dataclasses.field(default_factory=dict)
    other_label: str = ""
    changes: Sequence[str] = ()
    subject: object = "graph"

    @classmethod
    def of_matrices(cls, adjacency: Any, features: Any, labels: Any, **rest: Any) -> Self:
        entries = validation.matrix("adjacency", adjacency).tocoo()
        size = entries.shape[0]
        require(entries.shape[1] == size, f"adjacency must be square, not {entries.shape}")
        edges = {"ends": entries.coords, "weights": entries.data}
        return cls(size=size, features=features, labels=labels, **edges, **rest)

    def with_split_in(self, fields: Mapping[str, Any], seed: int) -> Self:
        """With the split that some of `fields` give. The others are reported as not read."""
        split, names, notes = from_fields(fields, self.size, seed)
        changes = notes + unread("field", [name for name in fields if name not in names])
        roles = {**self.roles, "split": names}
        return dataclasses.replace(self, split=split, roles=roles, changes=changes)

    def tidied(self, seed: int) -> tuple[dict[str, Any], list[str]]:
        """The fields of a `Graph`, and how they were read."""
        size, changes = self.size, list(self.changes)
        injected = validation.node_numbers("idx_injected", self.injected, size)
        real = ~np.isin(np.arange(size), injected)
        given = {
            name: validation.node_numbers(name, validation.on_host(part), size)
            for name, part in self.split.items()
            if part is not None
        }
        edges = self._simple_edges(changes)
        features = self._features(changes)
        found = self._numbered_labels(real, given, changes)
        labels = found.numbers
        split = self._split(labels, given, seed, changes)
        drawn = tuple(part for part in PARTS if part not in given)
        # Arrays and .npz files hold the stand-in for no features as it is: an identity matrix.
        featureless = self.features is None or (self.source is None and _is_identity(features))
        if self.subject is not None:
            if not (featureless or self._was_checked):
                self._refuse_leaks(features, np.where(real, labels, -1))
            classes = len(np.unique(labels[labels >= 0]))
            counts = size, len(edges), features.shape[1] * (not featureless), classes
            sizes = map(counted, counts, ("node", "edge", "feature", "class"))
            parts = ", ".join(part.removeprefix("idx_") for part in drawn)
            changes[:0] = [", ".join(itertools.chain(*sizes)), *sources(self.roles)]
            changes += [f"split drawn for {parts}"] * bool(drawn)
        fields = {"edges": edges, "features": features, "labels": labels, **split}
        fields |= {"idx_injected": injected, "drawn": drawn}
        if self.ids is not None or found.classes or featureless:
            ids, names = range(size) if self.ids is None else self.ids, tuple(self.feature_names)
            fields["origin"] = Origin(
                ids, found.classes, found.bin_values, names, featureless, self.source
            )
        return fields, changes

    @property
    def _was_checked(self) -> bool:
        """An .npz file that we wrote holds only accepted data. Our tables keep ignored columns."""
        return self.ours and self.source is None

    def _simple_edges(self, changes: list[str]) -> np.ndarray:
        size, (starts, ends) = self.size, self.ends
        starts, ends = (validation.in_range("edges", each, size) for each in (starts, ends))
        kept = starts != ends
        changes += counted((~kept).sum(), "self-loop", "dropped")
        if self.weights is not None:
            weights = np.asarray(self.weights).reshape(-1)
            require(len(weights) == len(kept), "there must be one weight for each edge")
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
        features = self._without_ignored(validation.matrix("features", self.features), changes)
        rows = features.shape[0]
        require(rows == self.size, f"features has {rows} rows, not {self.size}")
        filled = validation.canonical(features)
        changes += counted((np.diff(filled.indptr) == 0).sum(), "all-zero feature row", "kept")
        if filled.nnz and needs_standardising(filled):
            changes += counted(features.shape[1], "feature", "standardised for the built-in models")
        return features

    def _without_ignored(self, features: sp.csr_array, changes: list[str]) -> sp.csr_array:
        if set(self.reading.ignore_columns) <= set(self.others) - set(self.columns):
            return features
        names = [*map(str, self.columns or range(features.shape[1]))]
        absent = sorted(set(self.reading.ignore_columns) - {*names, *self.others})
        require(not absent, f"ignore_columns names {listed(absent)}, which no feature is called")
        kept = ~np.isin(names, self.reading.ignore_columns)
        changes += counted((~kept).sum(), "feature", "set to zero")
        # In place, so that a model and a writer find the other columns where they were.
        return validation.canonical(features @ sp.diags_array(kept, dtype=features.dtype))

    def _refuse_leaks(self, features: sp.csr_array, labels: np.ndarray) -> None:
        nodes, names = leaks.sample(labels), self.columns or range(features.shape[1])
        found = [str(names[i]) for i in leaks.leaking(features[nodes], labels[nodes])]
        for name, codes in self.categories.items():
            found += [name] * len(leaks.leaking(sp.csr_array(codes[nodes, None]), labels[nodes]))
        kept, ignored = self.reading.keep_columns, self.reading.ignore_columns
        found = [name for name in dict.fromkeys(found) if name not in kept]
        require(
            not found,
            f"the feature column {listed(found)} gives the label away, so no poison would show. "
            f"Leave it out with {columns_option('ignore_columns', [*ignored, *found])}, "
            f"or keep it with {columns_option('keep_columns', [*kept, *found])}",
        )

    def _numbered_labels(
        self, real: np.ndarray, given: Mapping[str, np.ndarray], changes: list[str]
    ) -> Labels:
        labels = validation.on_host(self.labels)
        # NumPy would turn the NaN in a list of text into text.
        if not hasattr(labels, "dtype") and any(isinstance(each, str) for each in labels):
            labels = np.fromiter(labels, object, len(labels))
        labels = validation.one_each(np.asarray(labels), self.size)
        parts = [given[part] for part in PARTS if part in given]
        in_split = np.concatenate(parts) if parts else None
        found = number_labels(labels, self.reading, real, in_split, self.ours)
        is_checked = self.subject is not None and not self._was_checked
        is_stated = self.reading.many_classes or found.bin_values
        if is_checked and not (is_stated or could_be_classes(found.numbers)):
            known = found.numbers[found.numbers >= 0]
            raise InputError(
                f"its labels make {len(np.unique(known)):,} classes of {len(known):,} nodes. "
                f"{self.other_label}If they are quantities, cut them with {option('bins', 5)}; "
                f"if they are classes, give {option('many_classes', True)}"
            )
        if "idx_train" in given and "idx_test" not in given and self.reading.unlabelled is None:
            _refuse_omitted_class(found, np.concatenate([*given.values()]))
        changes += found.changes
        changes += counted((found.numbers < 0).sum(), "unlabelled node", "kept out of the split")
        return found

    def _split(
        self, labels: np.ndarray, given: Mapping[str, np.ndarray], seed: int, changes: list[str]
    ) -> dict[str, np.ndarray]:
        given = {name: part[labels[part] >= 0] for name, part in given.items()}
        split = complete_split(labels, given, seed)
        moved = len(given.get("idx_train", split["idx_train"])) - len(split["idx_train"])
        changes += counted(moved, "training node", "held out")
        spare = (labels >= 0).sum() - sum(map(len, split.values()))
        changes += counted(max(spare, 0), "labelled node", "in no part of the split")
        unseen = np.setdiff1d(labels[labels >= 0], labels[split["idx_train"]])
        changes += counted(len(unseen), "class", "without a training node")
        return split


def _refuse_omitted_class(labels: Labels, given: np.ndarray) -> None:
    """A class that the given split omits may mark no label, yet would supply test nodes."""
    classes, sizes = np.unique(labels.numbers[labels.numbers >= 0], return_counts=True)
    expected = sizes / sizes.sum() * len(given)
    omitted = classes[(expected > MOST_MISSED) & ~np.isin(classes, labels.numbers[given])].tolist()
    names = [str(labels.classes.get(each, each)) for each in omitted]
    require(
        not names or labels.bin_values,
        f"the split has no test nodes, and leaves out every node labelled {listed(names)}. If that "
        f"marks no label, give {option('unlabelled', names)}; to test on those nodes too, "
        f"{option('unlabelled', ONLY_BLANKS)}",
    )


def _is_identity(rows: sp.csr_array) -> bool:
    size = rows.shape[0]
    return rows.shape[1] == size == rows.count_nonzero() and bool((rows.diagonal() == 1).all())
