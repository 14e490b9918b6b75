"""Jobs that cannot fit are refused before anything is trained."""

import jax
import pytest

from jaxpoison import InputError, audit, baselines, datasets, hdqn, nipa, rata
from jaxpoison._utils import memory
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.kg import Training
from jaxpoison.kg.models import train

KEY = jax.random.key(0)


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    monkeypatch.setenv("JAXPOISON_MEMORY_GIB", "2")
    monkeypatch.setattr(memory, "_device_bytes", lambda: None)
    monkeypatch.setattr(AttackContext, "problem", pytest.fail)
    monkeypatch.setattr(train, "descend", pytest.fail)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"batch": 10**6, "episodes": 10**6}, "batch"),
        ({"episodes": 10**10}, "episodes"),
        ({"learning": hdqn.Config(replay_capacity=10**8)}, "learning.replay_capacity"),
    ],
)
def test_nipa(graph, settings, advice):
    with pytest.raises(InputError, match=rf"needs about [\d,.]+ GiB .* only 2.0; lower {advice}"):
        nipa.train(KEY, graph, nipa.Config(**settings))


@pytest.mark.parametrize("attack", [baselines.greedy, baselines.fga])
def test_baselines_that_score_every_pair(attack):
    with pytest.raises(InputError, match="lower ratio"):
        attack(KEY, datasets.synthetic(nodes=20_000), nipa.Config(ratio=0.5, search="exact"))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"training": Training(dim=10**7)}, r"lower training\.(dim|negatives)"),
        ({"model": "transr", "training": Training(dim=20_000)}, r"lower training\.dim"),
        ({"episodes": 10**7}, "lower episodes"),
        ({"shortlist": 10**8}, "lower shortlist"),
    ],
)
def test_rata(kg, settings, advice):
    with pytest.raises(InputError, match=advice):
        rata.train(KEY, kg, rata.Config(**settings))


def test_the_estimate_counts_the_libraries_and_the_compiler(graph, monkeypatch):
    monkeypatch.setenv("JAXPOISON_MEMORY_GIB", "1")
    with pytest.raises(InputError, match=r"nipa needs about 1\.3 GiB"):
        nipa.train(KEY, graph)


@pytest.mark.parametrize("data", ["graph", "kg"])
def test_scan(data, request, monkeypatch):
    data = request.getfixturevalue(data)
    monkeypatch.setenv("JAXPOISON_MEMORY_GIB", "0.5")
    with pytest.raises(InputError, match="the scan needs about"):
        audit.scan(data)
