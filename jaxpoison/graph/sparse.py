"""Dense-times-sparse products that stay fast under `vmap` and `grad`."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

CHUNK = 8
# Above these shares of non-zeros a dense product is the faster one.
DENSE_SHARE_CPU, DENSE_SHARE_ACCELERATOR = 0.15, 0.001
LARGEST_PADDED = 2**26  # entries that a mostly empty matrix may take up as a dense one


class Chunks(struct.PyTreeNode):
    """Rows cut into chunks of `CHUNK` entries.

    A chunk is summed in one fused gather, so the slow scatter sees one value a chunk, not one an
    entry. Unlike padding to the longest row, hubs cost nothing extra.
    """

    columns: Array  # [CHUNK, chunks]
    values: Array  # [CHUNK, chunks]
    rows: Array  # [chunks]
    num_rows: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, matrix: sp.csr_array) -> Self:
        size = matrix.shape[0]
        lengths = np.diff(matrix.indptr)
        counts = -(-lengths // CHUNK)
        starts = np.cumsum(counts) - counts
        slots = np.repeat(starts * CHUNK - matrix.indptr[:-1], lengths) + np.arange(matrix.nnz)
        total = _round_up(int(counts.sum()))
        columns, values = np.zeros(total * CHUNK, np.int32), np.zeros(total * CHUNK, np.float32)
        columns[slots], values[slots] = matrix.indices, matrix.data
        rows = np.full(total, size - 1, np.int32)
        rows[: counts.sum()] = np.repeat(np.arange(size), counts)
        by_slot = [jnp.asarray(part.reshape(-1, CHUNK).T) for part in (columns, values)]
        return cls(by_slot[0], by_slot[1], jnp.asarray(rows), size)


def _round_up(count: int) -> int:
    """Keep five binary digits, so that graphs of nearly one size share compiled code."""
    unit = 1 << max(count.bit_length() - 5, 0)
    return max(-(-count // unit) * unit, 1)


def _chunked_product(matrix: Chunks, dense: Array) -> Array:
    """`dense @ matrix.T`."""
    table = dense.T
    # A scatter that adds nothing makes XLA store the transpose. Otherwise it fuses the transpose
    # into all the gathers below, which runs several times slower on a CPU.
    table = table.at[matrix.columns[0, :1]].add(0)
    terms = [
        table.at[columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
        * values[:, None]
        for columns, values in zip(matrix.columns, matrix.values, strict=True)
    ]
    chunk_sums = sum(terms[1:], terms[0])
    return jax.ops.segment_sum(chunk_sums, matrix.rows, matrix.num_rows, indices_are_sorted=True).T


_product = jax.custom_batching.custom_vmap(_chunked_product)


@_product.def_vmap
def _batched_product(size: int, batched: list, matrix: Chunks, dense: Array) -> tuple[Array, bool]:
    """A batch that shares the matrix becomes extra rows of one product."""
    if any(jax.tree.leaves(batched[0])):
        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, batched)
        return jax.vmap(_chunked_product, tuple(axes))(matrix, dense), True
    stacked = _product(matrix, dense.reshape(-1, dense.shape[-1]))
    return stacked.reshape(size, -1, matrix.num_rows), True


class SparseMatrix(struct.PyTreeNode):
    """A constant matrix for `dense @ matrix`, differentiable in `dense`."""

    by_row: Chunks
    by_column: Chunks

    @classmethod
    def of(cls, matrix: sp.sparray) -> Self:
        return cls(Chunks.of(matrix.tocsr()), Chunks.of(matrix.T.tocsr()))

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_row.num_rows, self.by_column.num_rows

    @property
    def T(self) -> Self:
        return type(self)(self.by_column, self.by_row)

    def __rmatmul__(self, dense: Array) -> Array:
        return _matmul(dense, self)


@jax.custom_vjp
def _matmul(dense: Array, matrix: SparseMatrix) -> Array:
    return _product(matrix.by_column, dense)


_matmul.defvjp(
    lambda dense, matrix: (_product(matrix.by_column, dense), matrix.by_row),
    lambda by_row, cotangent: (_product(by_row, cotangent), None),
)

Matrix = SparseMatrix | Array


def to_device(matrix: sp.sparray) -> Matrix:
    """`matrix` in whichever form multiplies faster."""
    entries = matrix.shape[0] * matrix.shape[1]
    has_matrix_units = jax.default_backend() != "cpu" and entries <= LARGEST_PADDED
    if matrix.nnz > entries * (DENSE_SHARE_ACCELERATOR if has_matrix_units else DENSE_SHARE_CPU):
        return jnp.asarray(matrix.astype(np.float32).toarray())
    return SparseMatrix.of(matrix)
