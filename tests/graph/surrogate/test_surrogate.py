"""The fast surrogate and its gradients, against a dense model solved by Newton's method."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from scipy.special import log_softmax, softmax

from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.influence import Influence

pytestmark = pytest.mark.exact_products


@pytest.fixture(scope="module")
def plan(context):
    return draw_plan(context)


@pytest.fixture(scope="module")
def dense(graph, context, problem, plan):
    """The dense model's logits and objective, from an adjacency and soft training targets."""
    features = np.asarray(jnp.eye(graph.features.shape[1]) @ problem.surrogate.features, float).T
    train, penalty = np.asarray(problem.task.idx_train), float(problem.surrogate.penalty)

    def solve(propagation, targets):
        design = propagation @ propagation @ features
        rows = design[train]

        def loss(flat):
            weights = flat.reshape(-1, 3)
            logs = log_softmax(rows @ weights, axis=1)
            gradient = rows.T @ (np.exp(logs) - targets) + penalty * weights
            return penalty * flat @ flat / 2 - (targets * logs).sum(), gradient.ravel()

        options = {"gtol": 1e-10, "ftol": 1e-16}
        found = scipy.optimize.minimize(
            loss, np.zeros(rows.shape[1] * 3), jac=True, method="L-BFGS-B", options=options
        )
        logits = design @ found.x.reshape(-1, 3)
        soft = softmax(logits / float(problem.surrogate.temperature), axis=1)
        return logits.T, (np.asarray(problem.objective.beliefs, float).T * (1 - soft)).sum()

    looped = np.eye(len(features))
    for first, second in np.concatenate([graph.edges, plan.edges]):
        looped[first, second] = looped[second, first] = 1
    return solve, looped, np.eye(3)[np.asarray(problem.planned(plan).train_labels)]


def normalise(looped, degree):
    return looped / np.sqrt(np.outer(degree, degree))


@jax.jit
def fit_cold(problem, plan):
    task = problem.planned(plan)
    fit = problem.surrogate.fit(task)
    return fit, Influence.of(problem.surrogate, task, fit, problem.objective)


def test_a_cold_fit_is_the_dense_optimum(problem, plan, dense):
    solve, looped, targets = dense
    expected, _ = solve(normalise(looped, looped.sum(1)), targets)
    np.testing.assert_allclose(fit_cold(problem, plan)[0].hop2, expected, atol=5e-3)


def test_warm_refits_follow_the_optimum(problem, plan, dense):
    @jax.jit
    def replay(problem, plan):
        def step(carry, edge):
            edits, fit, influence = carry
            task = problem.poisoned(edits.add(*edge), plan.labels)
            fit = problem.surrogate.fit(task, fit)
            influence = Influence.of(problem.surrogate, task, fit, problem.objective, influence)
            return (task.edits, fit, influence), None

        edits = Edits.empty(problem.task.adjacency.degree, len(plan.edges))
        start = edits, *fit_cold(problem, plan.replace(edges=edits.edges))
        _, fit, influence = jax.lax.scan(step, start, plan.edges)[0]
        return fit.hop2, problem.objective.soft_errors(
            problem.surrogate.logits(fit)
        ) + influence.shortfall

    solve, looped, targets = dense
    expected, objective = solve(normalise(looped, looped.sum(1)), targets)
    logits, errors = replay(problem, plan)
    assert np.linalg.norm(logits - expected) < 0.05 * np.linalg.norm(expected)
    assert errors == pytest.approx(objective, abs=0.3)


def test_gradients_match_finite_differences(graph, problem, plan, dense):
    solve, looped, targets = dense
    fit, influence = fit_cold(problem, plan)
    degree, source, step = looped.sum(1), graph.num_nodes + 1, 1e-3
    before = normalise(looped, degree)

    def grad(change, target_change):
        up, down = (solve(before + s * change, targets + s * target_change) for s in (step, -step))
        return (up[1] - down[1]) / (2 * step)

    gains = influence.edge_gains(problem.planned(plan).edits, fit, np.array([source]))[0]
    for partner in (int(graph.idx_train[0]), int(graph.idx_test[0]), graph.num_nodes):
        assert not looped[source, partner]
        linked = looped.copy()
        linked[source, partner] = linked[partner, source] = 1
        # Each end's rescaling enters to first order, on its own.
        shrink = np.sqrt(degree / linked.sum(1)) - 1
        change = before * np.add.outer(shrink, shrink) + normalise(linked - looped, linked.sum(1))
        assert gains[partner] == pytest.approx(grad(change, 0), rel=0.02, abs=0.02)

    relabel = np.zeros_like(targets)
    relabel[-1] = [1, -1, 0]
    pull = influence.adjoint.hop2[:, -1]
    assert pull[0] - pull[1] == pytest.approx(grad(0, relabel), rel=0.02, abs=0.02)
