"""The estimates of a flip's effect, against dense formulas."""

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

import jaxpoison
from jaxpoison import gcn, models
from jaxpoison.graph.surrogate.influence import Influence
from jaxpoison.graph.surrogate.linear import Linear, Surrogate
from jaxpoison.graph.surrogate.local import after_flip
from jaxpoison.graph.surrogate.objective import Objective
from jaxpoison.graph.surrogate.trained_model import TrainedModel

pytestmark = pytest.mark.exact_products
KEY = jax.random.key(0)


def step(adjacency):
    looped = adjacency + jnp.eye(len(adjacency))
    scale = looped.sum(axis=1) ** -0.5
    return scale[:, None] * looped * scale[None]


def changed(graph, pairs, weights):
    dense = jnp.asarray(graph.adjacency().toarray())
    return dense.at[pairs[:, 0], pairs[:, 1]].add(weights).at[pairs[:, 1], pairs[:, 0]].add(weights)


@pytest.fixture(scope="module")
def flips(graph):
    """Twenty edges to remove, none a node's last, and twenty to add."""
    dense = graph.adjacency().toarray()
    removed = graph.edges[dense.sum(axis=1)[graph.edges].min(axis=1) > 1][::10][:20]
    added = np.random.default_rng(0).permutation(np.argwhere(np.triu(1 - dense, 1)))[:20]
    return np.concatenate([removed, added]), np.repeat(np.float32([-1, 1]), 20)


def test_weighted_edits_and_their_gradient_match_a_dense_matrix(graph, flips):
    task, values = gcn.Task.of(graph), jax.random.normal(KEY, (3, graph.num_nodes))
    pairs, weights = flips

    def ours(weights):
        return jnp.sin(task.adjacency.propagate(task.adjacency.edits(pairs, weights), values)).sum()

    def dense(weights):
        return jnp.sin(values @ step(changed(graph, pairs, weights))).sum()

    found, wanted = (jax.jit(jax.value_and_grad(it))(weights) for it in (ours, dense))
    np.testing.assert_allclose(np.hstack(found), np.hstack(wanted), atol=2e-4, rtol=1e-4)


def test_a_flips_estimates_follow_its_true_effect_at_fixed_weights(graph, flips):
    (pairs, signs), task = flips, gcn.Task.of(graph)
    hop0, beliefs = jax.random.normal(KEY, (2, 3, graph.num_nodes))
    fit, objective = Linear.propagated(task, jnp.zeros(1), hop0), Objective(beliefs)
    # So warm that the objective is linear in the scores.
    surrogate = Surrogate.of(np.random.default_rng(0), graph, 1e-3, 30.0).replace(frozen=(1, 1))
    influence = Influence.of(surrogate, task, fit, objective)
    before = step(jnp.asarray(graph.adjacency().toarray()))

    @jax.vmap
    def truth(pair, sign):
        matrix = step(changed(graph, pair[None], sign[None]))
        after = hop0 @ matrix @ matrix
        # The gain is of first order in the change to the matrix, so it omits that change's square.
        linear = after - fit.hop2 - hop0 @ (matrix - before) @ (matrix - before)
        gain = (objective.soft_errors_gradient(fit.hop2 / 30) * linear).sum() / 30
        return after[:, pair[0]], gain

    scores, gains = truth(pairs, signs)
    moved = after_flip(fit, task.edits.degree, *pairs.T, signs < 0).T
    unmoved = fit.hop2[:, pairs[:, 0]].T
    linked = jnp.diag(signs < 0)
    estimates = jnp.diag(influence.edge_gains(task.edits, fit, *pairs.T, linked))
    for kind in signs < 0, signs > 0:
        assert np.std((moved - scores)[kind]) < 0.3 * np.std((unmoved - scores)[kind])
        assert np.std((estimates - gains)[kind]) < 0.35 * np.std(gains[kind])


def own_model(aggregate):
    def apply(weights, graph):
        layer = jraph.GraphConvolution(lambda x: x @ weights, aggregate, add_self_edges=True)
        return jax.nn.relu(layer(graph).nodes)

    return jaxpoison.Classifier(lambda key, graph: None, apply)


@jax.numpy_rank_promotion("allow")
def test_a_users_model_that_ignores_edge_weights_still_gives_its_own_gradient(graph, flips):
    (pairs, signs), weights = flips, jax.random.normal(KEY, (200, 3))
    trained = jaxpoison.TrainedClassifier.of(graph, own_model(jraph.segment_sum), weights)
    model = TrainedModel.of(trained, graph, 1.0)

    def dense(signs):
        return jax.nn.relu(step(changed(graph, pairs, signs)) @ graph.dense_features() @ weights).T

    found, wanted = (
        jax.jit(jax.value_and_grad(lambda signs, it=it: jnp.sin(it(signs)).sum()))(signs)
        for it in (lambda signs: model.logits(jnp.asarray(pairs), signs), dense)
    )
    np.testing.assert_allclose(np.hstack(found), np.hstack(wanted), atol=2e-3, rtol=1e-3)
    # No weight takes an edge out of a maximum, so such a model is only queried.
    trained = jaxpoison.TrainedClassifier.of(graph, own_model(jraph.segment_max), weights)
    assert TrainedModel.of(trained, graph, 1.0) is None


@pytest.mark.parametrize("model", [models.GAT(), models.GraphSAGE(), models.APPNP(), models.SGC()])
def test_built_in_models_score_a_log_of_flips_as_the_flipped_graph(graph, flips, model):
    pairs, signs = flips
    trained = jaxpoison.TrainedClassifier.of(graph, model, model.init(KEY, model.task(graph)))
    poison = jaxpoison.GraphPerturbation(added_edges=pairs[20:], removed_edges=pairs[:20])
    unused = np.full((1, 2), graph.num_nodes)
    log = jnp.r_[pairs, unused], jnp.r_[signs, 1]
    found = jax.jit(TrainedModel.logits)(TrainedModel.of(trained, graph, 1.0), *log)
    np.testing.assert_allclose(found.T, trained.scores(poison.apply(graph)), atol=1e-4)
