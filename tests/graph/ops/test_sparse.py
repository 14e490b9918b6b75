import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

from jaxpoison.graph.ops.sparse import SparseMatrix

pytestmark = pytest.mark.exact_products


@pytest.mark.parametrize("seed", range(3))
def test_products_and_gradients_match_dense_ones(seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(37, 53)) * (rng.random((37, 53)) < 0.1)
    dense[3], dense[:, 5], dense[-1], dense[:, 0] = 1, 2, 0, 0  # hubs and empty lines
    matrix, dense = SparseMatrix.of(sp.csr_array(dense)), jnp.asarray(dense)
    values = rng.normal(size=(2, 3, 4, 37)).astype(np.float32)

    def nested(right):
        value_and_grad = jax.value_and_grad(lambda left: jnp.sin(left @ right).sum())
        return jax.jit(jax.vmap(jax.vmap(value_and_grad)))(values)

    for ours, expected in zip(nested(matrix), nested(dense), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-4)
    np.testing.assert_allclose(dense @ matrix.T, dense @ dense.T, atol=1e-4)


def test_a_batch_of_matrices():
    matrices = [sp.csr_array(scale * np.eye(5)) for scale in (1.0, 2.0)]
    stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *map(SparseMatrix.of, matrices))
    result = jax.vmap(lambda matrix: jnp.ones((1, 5)) @ matrix)(stacked)
    np.testing.assert_array_equal(result[:, 0], [[1] * 5, [2] * 5])
