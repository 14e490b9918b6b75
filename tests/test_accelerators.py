"""The accelerators' code paths on whatever is here: lowered for a TPU, and with its rounding."""

import collections
import contextlib
import dataclasses
import importlib
import pkgutil

import jax
import numpy as np
import pytest
from jax.extend.core.primitives import dot_general_p

import jaxpoison
from jaxpoison import baselines, edges, gcn, nipa, rata
from jaxpoison.graph.attacks.problem import SearchState
from jaxpoison.graph.attacks.random import draw_plan
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle

KEY = jax.random.key(0)
JITTED = type(jax.jit(abs))
TPU_MANTISSA_BITS = 7  # a GPU keeps 10


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")


@pytest.fixture
def lowered(monkeypatch):
    """Each jitted function of the package, and whether a call of it has been exported for a TPU."""
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.walk_packages(jaxpoison.__path__, "jaxpoison.")
        if not each.name.endswith("__main__")
    ]
    classes = [each for module in modules for each in vars(module).values() if type(each) is type]
    seen = collections.defaultdict(bool)

    def watched(function, name):
        def call(*args, **kwargs):
            if not seen[name]:
                seen[name] = True
                if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(args)):
                    exported = jax.export.export(function, platforms=["tpu"])(*args, **kwargs)
                    assert exported.platforms == ("tpu",)
            return function(*args, **kwargs)

        return call

    for owner in modules + classes:
        for attribute, value in list(vars(owner).items()):
            if isinstance(value, JITTED) and value.__module__.startswith("jaxpoison"):
                name = f"{value.__module__}.{value.__qualname__}"
                seen[name] = False
                monkeypatch.setattr(owner, attribute, watched(value, name))
    return seen


@pytest.mark.filterwarnings("ignore:the poison is empty")
def test_every_jitted_step_lowers_for_a_tpu(lowered, assert_within_rules):
    graph = jaxpoison.datasets.synthetic(0, nodes=60, classes=2, features=9, dense=True)
    cfg = nipa.Config(ratio=0.05, episodes=2, batch=2, finalists=1, model=gcn.Config(epochs=2))
    result = nipa.train(KEY, graph, dataclasses.replace(cfg, features="optimised"))
    grouped = nipa.attack(KEY, graph, result.policy, dataclasses.replace(cfg, search="grouped"))
    for each in (
        result,
        grouped,
        baselines.greedy(KEY, graph, cfg),
        baselines.fga(KEY, graph, cfg),
    ):
        assert_within_rules(graph, each.poison, cfg.ratio)
    kg, training = jaxpoison.datasets.synthetic_kg(0, 10), jaxpoison.kg.Training(dim=8, epochs=1)
    cfg = rata.Config(model="distmult", training=training, targets=2, episodes=1, most_facts=2)
    victim = baselines.criage(KEY, kg, cfg).victim
    rata.train(KEY, kg, cfg, victim=victim, stand_in=victim)
    jaxpoison.kg.rank(victim, kg)
    (trained := jaxpoison.fit(KEY, graph, gcn.Config(epochs=1))).predict(graph)
    flips = edges.Config(flips=1, episodes=1, stage="test", model=trained)
    assert len(edges.train(KEY, graph, flips).pairs) == 1
    missed = [name for name, is_seen in lowered.items() if not is_seen]
    # Only sparse matrices use these; the next test has them.
    assert all(name.startswith("jaxpoison.graph.ops.sparse") for name in missed), missed


@pytest.mark.parametrize("model", ["GCN", "GAT", "MedianGCN", "GNNGuard", "APPNP", "GraphSAGE"])
def test_victims_on_sparse_graphs_lower_for_a_tpu(graph, model, monkeypatch):
    monkeypatch.setattr(jaxpoison.graph.ops.sparse, "LARGEST_PADDED", 0)
    model = (getattr(jaxpoison.models, model, None) or getattr(jaxpoison.defences, model))()
    fit = jax.jit(lambda task: jaxpoison.gcn.fit_logits(KEY[None], task, model))
    exported = jax.export.export(fit, platforms=["tpu"])(model.task(graph))
    assert exported.out_avals[0].shape == (1, 3, graph.num_nodes)


@contextlib.contextmanager
def rounding(monkeypatch):
    """Cuts the factors of every product that does not ask for more to a TPU's precision."""
    bind = dot_general_p.bind

    def rounded(*factors, **settings):
        if settings["precision"] != (jax.lax.Precision.HIGHEST,) * 2:
            factors = [jax.lax.reduce_precision(each, 8, TPU_MANTISSA_BITS) for each in factors]
        return bind(*factors, **settings)

    # The setting is also what keeps these traces apart from the exact ones.
    with monkeypatch.context() as patch, jax.default_matmul_precision("bfloat16"):
        patch.setattr(dot_general_p, "bind", rounded)
        yield


@pytest.mark.exact_products
def test_refits_survive_the_rounding_of_products(context, monkeypatch):
    # A copy, since the shared one keeps the problem that it built for a CPU.
    problem, plan = dataclasses.replace(context).problem(), draw_plan(context)

    def objectives(problem):
        def step(now, edge):
            now = SearchState.of(problem, now.edits.add(*edge), now.labels, now)
            return now, now.outcome(problem)[1] + now.influence.shortfall

        first = SearchState.of(
            problem, Edits.empty(problem.task.edits.degree, len(plan.edges)), plan.labels
        )
        last, values = jax.lax.scan(step, first, plan.edges)
        return values, last.influence.edge_gains(last.edits, last.fit, slice(300, None))

    exact, gains = jax.jit(objectives)(problem)
    with rounding(monkeypatch):
        rough, rough_gains = jax.jit(objectives)(problem)
    assert (rough != exact).any()
    assert np.abs(np.diff(rough - exact)).mean() < 0.05 * np.abs(np.diff(exact)).mean()
    assert np.corrcoef(gains.ravel(), rough_gains.ravel())[0, 1] > 0.999


@pytest.mark.exact_products
def test_victims_and_the_oracle_survive_it_too(kg, victims, monkeypatch):
    victim, rng = victims("transr"), np.random.default_rng(0)
    oracle, targets = Oracle.of(rng, victim, kg), kg.test[:40]
    sizes = 2, 2 * len(kg.relations), len(kg.entities)
    local_facts = LocalFacts(
        *(rng.integers(size, size=(40, 9)) for size in sizes), np.ones((40, 9), "f")
    )
    refit = jax.jit(jax.vmap(Oracle.score, (None, 0, 0)))
    exact = refit(oracle, targets, local_facts)
    with rounding(monkeypatch):
        rough = refit(oracle, targets, local_facts)
        retrained = jaxpoison.kg.fit(KEY, kg, "transr", victim.training)
    assert 0 < np.abs(rough - exact).mean() < 0.05 * np.std(exact - victim.score(targets))
    hits = [jaxpoison.kg.rank(each, kg).hits(10) for each in (retrained, victim)]
    assert hits[0] == pytest.approx(hits[1], abs=0.03)
