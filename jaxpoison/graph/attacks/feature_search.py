"""Optimised injected features: gradient ascent through the fast surrogate's training.

Each row keeps the number of entries and the length of the real row that it began as, and every
value stays within its column's real range.
"""

from typing import Any, NamedTuple, Self

import jax
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState
from jaxpoison.graph.data.scaling import lengths, scaling_of
from jaxpoison.graph.ops.sparse import Matrix

STEPS, DRAFTS = 60, 4  # set by hand; fresh models choose among the drafts, so a long ascent is safe
STEP_SIZE = 0.15


class _Patched(struct.PyTreeNode):
    """The surrogate's `[features, nodes]` matrix, plus a dense change to its last columns."""

    base: Matrix
    change: Array  # [injected, features]
    transposed: bool = struct.field(pytree_node=False, default=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape

    @property
    def T(self) -> Self:
        return type(self)(self.base.T, self.change, not self.transposed)

    def __rmatmul__(self, dense: Array) -> Array:
        count = len(self.change)
        if self.transposed:
            return dense @ self.base + dense[:, -count:] @ self.change
        return (dense @ self.base).at[:, -count:].add(dense @ self.change.T)


class _Bounds(NamedTuple):
    low: np.ndarray  # [features]
    high: np.ndarray
    whole: np.ndarray  # the columns that hold only whole numbers
    entries: np.ndarray  # [injected]
    length: np.ndarray  # after `scales`
    scales: np.ndarray  # [features]: 1, unless the features need levelling

    def project(self, wanted: np.ndarray) -> np.ndarray:
        rows = wanted.clip(self.low, self.high)
        # How much nearer to `wanted` a row gets by keeping an entry rather than zeroing it.
        worth = (2 * wanted - rows) * rows * self.scales**2
        ranks = np.argsort(np.argsort(-worth, axis=1), axis=1)
        rows = np.where(ranks < self.entries[:, None], rows, 0)
        length = np.linalg.norm(rows * self.scales, axis=1) + 1e-30
        rows = (rows * np.minimum(self.length / length, 1)[:, None]).clip(self.low, self.high)
        return np.where(self.whole, np.round(rows), rows)


def optimised_rows(
    context: AttackContext, problem: InjectionProblem, plan: Plan
) -> list[sp.csr_array]:
    """Injected features for `plan`, from early in the ascent to its end."""
    real, start = context.graph.features.to_scipy(), context.features.to_scipy()
    low, high = (each(axis=0).toarray().ravel() for each in (real.min, real.max))
    whole = np.bincount(real.indices, real.data % 1 != 0, real.shape[1]) == 0
    scales = scaling_of(real).scales
    factors = np.asarray(problem.surrogate.factors)
    steps = np.where(scales, 1 / scales.clip(1e-30), 0)
    length = lengths(start @ sp.diags_array(scales))
    bounds = _Bounds(low, high, whole, np.diff(start.indptr), length, scales)
    first = rows = wanted = start.toarray().astype(np.float64)
    typical = (length / np.sqrt(np.maximum(bounds.entries, 1)))[:, None]
    drafts = []
    for step in range(1, STEPS + 1):
        change = ((rows - first) * scales * factors).astype(np.float32)
        grad = np.asarray(broadcast_from_leader(_gradient(problem, plan, change))) * factors
        # Scaled so that half as many entries as the row keeps move by `STEP_SIZE` of a usual value.
        sizes = -np.sort(-np.abs(grad), axis=1)
        grad /= sizes[np.arange(len(rows)), bounds.entries // 2, None] + 1e-30
        wanted = wanted + STEP_SIZE * typical * grad * steps
        rows = bounds.project(wanted)
        if step % (STEPS // DRAFTS) == 0:
            drafts.append(sp.csr_array(rows.astype(start.dtype)))
    return drafts


@jax.jit
def _gradient(problem: InjectionProblem, plan: Plan, change: Array) -> Array:
    """Of the objective by the injected rows, through the fit."""
    patched: Any = _Patched(problem.surrogate.features, change)
    problem = problem.replace(surrogate=problem.surrogate.replace(features=patched, model=None))
    task, real = problem.planned(plan), problem.budget.real
    now = SearchState.of(problem, task.edits, plan.labels)
    to_fit, to_adjoint = (task.propagate(each)[:, real:] for each in now.influence.inner)
    return to_fit.T @ now.fit.weights + to_adjoint.T @ now.influence.adjoint.weights
