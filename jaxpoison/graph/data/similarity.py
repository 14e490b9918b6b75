"""How alike feature rows are. Detectors, defences and the stealthy attacker share these."""

import dataclasses
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.scaling import compact, comparable, lengths

Measure = Literal["cosine", "jaccard"]
ENTRIES_AT_ONCE = 2**17  # a CPU's cache


def feature_rows(graph: Graph) -> sp.csr_array:
    """The features in a form in which rows compare fairly."""
    return comparable(graph.features.to_scipy()).astype(np.float32, copy=False)


@dataclasses.dataclass(frozen=True)
class Similarity:
    """Cosine similarity, or Jaccard's of which features are non-zero, among some rows."""

    rows: Any  # dense or sparse
    measure: Measure
    counts: np.ndarray  # of each row's features

    @classmethod
    def of(cls, rows: sp.csr_array, measure: Measure = "cosine") -> "Similarity":
        counts, values = np.diff(rows.indptr).astype(np.float32), compact(rows)
        if measure == "jaccard":
            return cls((values != 0).astype(np.float32), measure, counts)
        units = values * (1 / np.maximum(lengths(values), 1e-30)).astype(np.float32)[:, None]
        return cls(units.tocsr() if sp.issparse(units) else units, measure, counts)

    @classmethod
    def among(cls, graph: Graph, measure: Measure = "cosine") -> "Similarity":
        # Centring would turn the zeros, which Jaccard's counts, into features.
        rows = graph.features.to_scipy() if measure == "jaccard" else feature_rows(graph)
        return cls.of(rows, measure)

    def along(self, edges: np.ndarray) -> np.ndarray:
        """For the two ends of each edge."""

        def products(part: np.ndarray) -> np.ndarray:
            if sp.issparse(self.rows):
                return (self.rows[part[:, 0]] * self.rows[part[:, 1]]).sum(axis=1)
            return np.einsum("ij,ij->i", *(self.rows.take(ends, axis=0) for ends in part.T))

        parts = np.array_split(edges, int(len(edges) * self.counts.mean()) // ENTRIES_AT_ONCE + 1)
        return self._from_products(np.concatenate([*map(products, parts)]), *edges.T)

    def between(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """`[some, others]`."""
        products = self.rows[some] @ self.rows[others].T
        products = products.toarray() if sp.issparse(products) else products
        return self._from_products(products, some[:, None], others[None])

    def to_neighbours(self, edges: np.ndarray) -> np.ndarray:
        """Each node's mean over its edges; NaN for one that has none."""
        size, ends = self.rows.shape[0], edges.T.ravel()
        totals = np.bincount(ends, np.tile(self.along(edges), 2), size)
        degrees = np.bincount(ends, minlength=size)
        return np.where(degrees, totals / np.maximum(degrees, 1), np.nan)

    def _from_products(
        self, products: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        return from_products(self.measure, products, self.counts[first] + self.counts[second])


def from_products(measure: Measure, products: Any, counts: Any) -> Any:
    """Similarities from the products of `Similarity.rows`, and the two rows' summed counts."""
    return products if measure == "cosine" else products / (counts - products).clip(1)
