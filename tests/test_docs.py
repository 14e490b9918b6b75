"""Runs the examples of docs/your-own.md in order, and checks what they come to."""

import contextlib
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import datasets

PAGE = (Path(__file__).parents[1] / "docs" / "your-own.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
NEED_PEERS = [code for code in EXAMPLES if re.search("torch|pykeen", code)]


def run(examples, folder, names):
    # As a user would run them, and jraph relies on it.
    with contextlib.chdir(folder), jax.numpy_rank_promotion("allow"):
        for code in examples:
            exec(code, names)
    return names


@pytest.fixture(scope="module")
def folder(tmp_path_factory, graph, kg):
    folder = tmp_path_factory.mktemp("docs")
    datasets.save(folder / "my_graph", graph)
    facts = kg.names(np.concatenate([kg.train, kg.valid, kg.test]))
    (folder / "facts.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    return folder


@pytest.fixture(scope="module")
def start(folder):
    return run(EXAMPLES[:3], folder, {"__name__": "example"})


@pytest.fixture(scope="module")
def made(folder, start):
    return run([code for code in EXAMPLES[3:] if code not in NEED_PEERS], folder, dict(start))


def test_each_example_is_short():
    assert max(len([*filter(None, code.splitlines())]) for code in EXAMPLES) < 10


def test_a_scorer_is_trained_attacked_and_saved(made):
    assert not made["own_effect"].effects["score"].within_noise
    assert made["own_effect"].effects["score"].drop > 0
    facts = made["kg"].test
    assert jaxpoison.kg.rank(made["victim"], made["kg"]).hits(10) > 0.6
    np.testing.assert_array_equal(made["victim"].score(facts), made["own"].victim.score(facts))


def test_own_rewards_and_risks_steer_the_poison(made):
    assert np.bincount(made["aimed"].poison.labels).argmax() == made["graph"].classes[0]
    thrifty, usual = made["thrifty"].poison, made["attacked"].poison
    assert 0 < len(thrifty.facts) < len(usual.facts)
    assert (usual.facts[:, 1] == 0).any() and not (thrifty.facts[:, 1] == 0).any()


def test_a_saved_policy_attacks_without_learning(made):
    heads = [
        each.policy["heads"][1]["params"]["output"] for each in (made["reused"], made["result"])
    ]
    np.testing.assert_array_equal(*heads)
    assert made["reused"].objective > 0.9 * made["result"].objective


def test_pyg_and_pykeen(folder, start):
    pytest.importorskip("torch_geometric")
    pytest.importorskip("pykeen")
    made = run(NEED_PEERS, folder, dict(start))
    assert made["gat_loss"] > 2 and made["pyg_loss"] < 0.1
    assert made["ends"].shape[1] == 2 * (made["graph"].num_edges + len(made["result"].poison.edges))
    added = len(made["attacked"].poison.facts)
    assert made["keen"].training.num_triples == len(made["kg"].train) + added
    assert made["keen_effect"].poisoned.scores.shape == (2, 12)
