"""Dense-times-sparse products that stay fast under `vmap` and `grad`."""

import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

# The sizes and thresholds here are set by hand. They affect only speed, memory and rounding.
CHUNK = 8
ALIGNMENT = 8
IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
# Above these shares of non-zeros a dense product is the faster one.
DENSE_SHARE_CPU, DENSE_SHARE_ACCELERATOR = 0.15, 0.001
LARGEST_PADDED = 2**26  # entries that a mostly empty matrix may take up as a dense one
SPARE_FACTOR, SPARE_CHUNKS = 1.5, 32


class Chunks(struct.PyTreeNode):
    """Rows cut into chunks of `CHUNK` entries.

    A chunk is summed in one fused gather, so the slow scatter sees one value a chunk, not one an
    entry, and none for a short row. Unlike padding to the longest row, hubs cost nothing extra.
    """

    first: tuple[Array, Array]  # columns and values of every row's first chunk: [CHUNK, rows]
    rest: tuple[Array, Array]  # the same for all further chunks
    rest_rows: Array

    @classmethod
    def of(cls, matrix: sp.csr_array, room: int = 0) -> Self:
        """With at least `room` further chunks."""
        size, lengths, extra = matrix.shape[0], np.diff(matrix.indptr), _further_chunks(matrix)
        rest_rows = np.full(_round_up(max(int(extra.sum()), room)), size - 1, np.int32)
        rest_rows[: extra.sum()] = np.repeat(np.arange(size), extra)
        row = np.repeat(np.arange(size), lengths)
        turn, slot = np.divmod(np.arange(matrix.nnz) - matrix.indptr[row], CHUNK)
        chunk = np.where(turn == 0, row, size + (np.cumsum(extra) - extra)[row] + turn - 1)
        shape = CHUNK, size + len(rest_rows)
        columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        columns[slot, chunk], values[slot, chunk] = matrix.indices, matrix.data
        first, rest = (
            (jnp.asarray(columns[:, part]), jnp.asarray(values[:, part]))
            for part in (slice(size), slice(size, None))
        )
        return cls(first, rest, jnp.asarray(rest_rows))


def _further_chunks(matrix: sp.csr_array) -> np.ndarray:
    return np.maximum(np.diff(matrix.indptr) - 1, 0) // CHUNK


def _round_up(count: int) -> int:
    """Keep five binary digits, so that graphs of nearly one size share compiled code."""
    unit = 1 << max(count.bit_length() - 5, 0)
    return max(-(-count // unit) * unit, 1)


def aligned(matrix: Array) -> Array:
    """With zeros up to a multiple of `ALIGNMENT`, without which a GPU uses far slower kernels."""
    return jnp.pad(matrix, (0, -len(matrix) % ALIGNMENT))


@jax.jit
def times_rows(matrix: Chunks | Array, table: Array) -> Array:
    """`matrix @ table`, where the long axis comes first, as gathers need.

    A dense matrix is square, and may be `aligned`.
    """
    if not isinstance(matrix, Chunks):
        return (matrix @ jnp.pad(table, ((0, len(matrix) - len(table)), (0, 0))))[: len(table)]
    # A scatter that adds nothing makes XLA store the table. Otherwise it fuses what made the table
    # into all the gathers below, which runs several times slower on a CPU.
    table = table.at[matrix.first[0][0, :1]].add(0, **IN_BOUNDS)

    def sums(chunks: tuple[Array, Array]) -> Array:
        terms = [
            table.at[columns].get(**IN_BOUNDS) * values[:, None]
            for columns, values in zip(*chunks, strict=True)
        ]
        return sum(terms[1:], terms[0])

    rows = sums(matrix.first).at[matrix.rest_rows]
    return rows.add(sums(matrix.rest), indices_are_sorted=True, **IN_BOUNDS)


def folds_batches(function: Callable[..., Array]) -> Callable[..., Array]:
    """`function(matrix, *arrays)`, for which a batch that shares the matrix is one wider call.

    Under `vmap`, the batch is folded into the first axis of the arrays and of the result.
    """
    folding = jax.custom_batching.custom_vmap(function)

    @folding.def_vmap
    def _(size: int, batched: list, matrix: Any, *arrays: Array) -> tuple[Array, bool]:
        if any(jax.tree.leaves(batched[0])):
            axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, batched)
            return jax.vmap(function, tuple(axes))(matrix, *arrays), True
        stacks = (
            each if is_batched else jnp.broadcast_to(each, (size, *each.shape))
            for each, is_batched in zip(arrays, batched[1:], strict=True)
        )
        result = folding(matrix, *(jax.lax.collapse(each, 0, 2) for each in stacks))
        return result.reshape(size, -1, *result.shape[1:]), True

    return folding


@folds_batches
def _product(matrix: Chunks, dense: Array) -> Array:
    """`dense @ matrix.T`."""
    return times_rows(matrix, dense.T).T


class SparseMatrix(struct.PyTreeNode):
    """A constant matrix for `dense @ matrix`, differentiable in `dense`."""

    by_row: Chunks
    by_column: Chunks

    @classmethod
    def of(cls, matrix: sp.sparray, fixed: tuple[int, int] = (0, 0), drawn: float = 0) -> Self:
        def chunks(rows: sp.csr_array, height: int, width: int) -> Chunks:
            room = int(_further_chunks(rows[:height, :width]).sum())
            if drawn:
                room += math.ceil(SPARE_FACTOR * drawn / CHUNK) + SPARE_CHUNKS
            return Chunks.of(rows, room)

        return cls(chunks(matrix.tocsr(), *fixed), chunks(matrix.T.tocsr(), *fixed[::-1]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_row.first[0].shape[-1], self.by_column.first[0].shape[-1]

    @property
    def T(self) -> Self:
        return type(self)(self.by_column, self.by_row)

    @jax.jit
    def __rmatmul__(self, dense: Array) -> Array:
        return product(dense, self)


Matrix = SparseMatrix | Array


def times_transposed(dense: Array, matrix: Matrix) -> Array:
    """`dense @ matrix.T`. Along a long axis, a CPU runs it far faster the other way round."""
    if isinstance(matrix, Array):
        return jax.lax.optimization_barrier(matrix @ dense.T).T
    return dense @ matrix.T


@jax.custom_vjp
def product(dense: Array, matrix: Matrix) -> Array:
    """`dense @ matrix` for a constant matrix, with the faster form of its gradient."""
    return _product(matrix.by_column, dense) if isinstance(matrix, SparseMatrix) else dense @ matrix


product.defvjp(
    lambda dense, matrix: (product(dense, matrix), matrix),
    lambda matrix, grad: (times_transposed(grad, matrix), None),
)


def to_device(matrix: sp.sparray, fixed: tuple[int, int] = (0, 0), drawn: float = 0) -> Matrix:
    """`matrix` in whichever form multiplies faster.

    Its corner of shape `fixed` is the same for every seed, and about `drawn` entries are not.
    Shapes follow from those two alone, with room to spare, so that another seed compiles nothing.
    """
    entries = matrix.shape[0] * matrix.shape[1]
    has_matrix_units = jax.default_backend() != "cpu" and entries <= LARGEST_PADDED
    if matrix.nnz > entries * (DENSE_SHARE_ACCELERATOR if has_matrix_units else DENSE_SHARE_CPU):
        return jnp.asarray(matrix.astype(np.float32, copy=False).toarray())
    return SparseMatrix.of(matrix, fixed, drawn)


def features_to_device(rows: sp.csr_array, real: int) -> Matrix:
    """`[features, nodes]`, from rows of which the first `real` are not injected."""
    nodes, width = rows.shape
    return to_device(rows.T, (width, real), rows.indptr[real] / real * (nodes - real))
