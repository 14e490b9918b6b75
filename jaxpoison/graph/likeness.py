"""How alike feature rows are. Detectors, defences and the stealthy attacker share these."""

import dataclasses
from typing import Literal

import numpy as np
import scipy.sparse as sp

from jaxpoison.graph.data import Graph
from jaxpoison.graph.scaling import levelled

Measure = Literal["cosine", "jaccard"]
ENTRIES_AT_ONCE = 2**23


def feature_rows(graph: Graph) -> sp.csr_array:
    """The features as the built-in models see them."""
    return levelled(graph.features.to_scipy(), graph.idx_injected).astype(np.float32)


def lengths(rows: sp.csr_array) -> np.ndarray:
    return np.sqrt(rows.astype(np.float64).power(2).sum(axis=1))


@dataclasses.dataclass(frozen=True)
class Likeness:
    """Cosine similarity, or Jaccard's of which features are non-zero, among some rows."""

    rows: sp.csr_array
    measure: Measure

    @classmethod
    def of(cls, rows: sp.csr_array, measure: Measure = "cosine") -> "Likeness":
        if measure == "jaccard":
            return cls((rows != 0).astype(np.float32), measure)
        units = sp.diags_array(1 / np.maximum(lengths(rows), 1e-30)) @ rows
        return cls(units.tocsr().astype(np.float32), measure)

    def along(self, edges: np.ndarray) -> np.ndarray:
        """For the two ends of each edge."""
        width = max(self.rows.nnz // self.rows.shape[0], 1)
        parts = np.array_split(edges, len(edges) * width // ENTRIES_AT_ONCE + 1)
        products = [(self.rows[part[:, 0]] * self.rows[part[:, 1]]).sum(axis=1) for part in parts]
        return self._from_products(np.concatenate(products), edges[:, 0], edges[:, 1])

    def between(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """`[some, others]`."""
        first, second = self.rows[some], self.rows[others]
        if 4 * second.nnz > second.shape[0] * second.shape[1]:
            products = first.toarray() @ second.toarray().T
        else:
            products = (first @ second.T).toarray()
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
        if self.measure == "cosine":
            return products
        counts = np.diff(self.rows.indptr).astype(np.float32)
        return products / np.maximum(counts[first] + counts[second] - products, 1)
