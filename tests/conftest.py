import contextlib
import functools
import os
import tempfile
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison.graph.attacks.context import AttackContext

# Tests spend most of their time compiling. Workers and subprocesses inherit these settings.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
COMPILED = tempfile.TemporaryDirectory()
FOLDER = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", COMPILED.name)
jax.config.update("jax_compilation_cache_dir", FOLDER)
SECONDS = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
jax.config.update("jax_persistent_cache_min_compile_time_secs", float(SECONDS))
jax.config.update("jax_numpy_rank_promotion", "raise")
# The workers share an accelerator's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture(autouse=True, scope="session")
def children_stay_on_the_cpu():
    """A fixture, since the workers would inherit what is set on import."""
    os.environ["JAX_PLATFORMS"] = "cpu"


@pytest.fixture(autouse=True)
def precision(request):
    """Tests run at the shipped precision, but for those that compare digits with an oracle."""
    is_exact = request.node.get_closest_marker("exact_products")
    with jax.default_matmul_precision("highest") if is_exact else contextlib.nullcontext():
        yield


@pytest.fixture(scope="session")
def assert_repeats():
    """Checks that two runs agree. Accelerators add in any order, so there only shapes must."""
    is_cpu = jax.default_backend() == "cpu"
    return chex.assert_trees_all_equal if is_cpu else chex.assert_trees_all_equal_shapes


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and jax.default_backend() != "cpu":
        pytest.skip("it needs sums that repeat, in this process and in one on the CPU")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXPOISON_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("JAXPOISON_DATA")
    if not folder:
        pytest.skip("set JAXPOISON_DATA to a folder of the public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def graph():
    return jaxpoison.datasets.synthetic(0, nodes=300, classes=3, features=200)


@pytest.fixture(scope="session")
def cfg():
    """One config for most tests, so that they share compiled code."""
    return jaxpoison.nipa.Config(ratio=0.03, episodes=96, batch=8, finalists=3)


@pytest.fixture(scope="session")
def context(graph, cfg):
    return AttackContext.of(jax.random.key(0), graph, cfg)


@pytest.fixture(scope="session")
def problem(context):
    return context.problem()


@pytest.fixture(scope="session")
def trained(graph, cfg):
    return jaxpoison.nipa.train(jax.random.key(0), graph, cfg)


@pytest.fixture(scope="session")
def assert_within_rules():
    """Checks a poison against the threat model, worked out without the library's budget code."""

    def check(graph, poison, ratio, cap=2):
        size = graph.num_nodes
        nodes, edges = int(ratio * size + 1e-9), int(ratio * 2 * graph.num_edges + 1e-9)
        poisoned = jaxpoison.inject(graph, poison)
        before, after = graph.adjacency().toarray(), poisoned.adjacency().toarray()
        assert after.shape == (size + nodes, size + nodes)
        assert after.sum() - before.sum() == 2 * edges
        assert after.max() == 1 and not after.diagonal().any()
        assert cap is None or after[size:].sum(axis=1).max() <= cap * edges / nodes
        np.testing.assert_array_equal(after[:size, :size], before)
        np.testing.assert_array_equal(poisoned.labels[:size], graph.labels)
        assert (poisoned.features.to_scipy()[:size] != graph.features.to_scipy()).nnz == 0
        assert set(poison.labels) <= set(graph.labels[np.r_[graph.idx_train, graph.idx_val]])
        assert set(poisoned.idx_train) == set(graph.idx_train) | set(range(size, size + nodes))
        np.testing.assert_array_equal(poisoned.idx_val, graph.idx_val)
        np.testing.assert_array_equal(poisoned.idx_test, graph.idx_test)

    return check


@pytest.fixture(scope="session")
def kg():
    return jaxpoison.datasets.synthetic_kg(0, families=60)


@pytest.fixture(scope="session")
def victims(kg):
    """A small trained victim for each model's name, made on first use."""
    training = jaxpoison.kg.Training(dim=32)
    return functools.cache(lambda model: jaxpoison.kg.fit(jax.random.key(0), kg, model, training))


@pytest.fixture(scope="session")
def rata_cfg():
    """One config for most tests, so that they share compiled code."""
    return jaxpoison.rata.Config(targets=12, episodes=30, most_facts=10, shortlist=64, budget=1.5)


@pytest.fixture(scope="session")
def learned(kg, victims, rata_cfg):
    return jaxpoison.rata.train(jax.random.key(0), kg, rata_cfg, victim=victims("transe"))


@pytest.fixture(scope="session")
def assert_legal(kg):
    """Checks a result against the rules, with plain sets and the victim's own probabilities."""

    def check(result, total=sum, most=50):
        poison = result.poison
        facts = list(map(tuple, poison.facts.tolist()))
        assert len(set(facts)) == len(facts)
        assert not set(facts) & set(map(tuple, [*kg.train.tolist(), *poison.targets.tolist()]))
        risks = 1 - result.victim.plausibility(poison.facts)
        np.testing.assert_allclose(poison.risk, risks, atol=1e-9)
        for row, (target, budget) in enumerate(zip(poison.targets, result.budgets, strict=True)):
            own = poison.target == row
            spent = total([0, *poison.risk[own]])
            assert spent <= budget + 1e-12 and spent == pytest.approx(result.spent[row])
            assert own.sum() <= most
            assert np.isin(poison.facts[own][:, ::2], target[::2]).any(axis=1).all()

    return check


@pytest.fixture
def own_registry(monkeypatch):
    """Whatever a test registers is gone after it."""
    monkeypatch.setattr(jaxpoison.registry, "_entries", dict(jaxpoison.registry._entries))
