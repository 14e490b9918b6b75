"""Runs the examples of docs/your-own.md, tutorial.md and jax.md, and checks what they come to."""

import contextlib
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import datasets, registry


def blocks(page, language="python"):
    text = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


EXAMPLES = blocks("your-own.md")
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
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_entries", dict(registry._entries))
        names = run([code for code in EXAMPLES[3:] if code not in NEED_PEERS], folder, dict(start))
        return names | {"registered": registry.get(registry.Attack, "flip-labels")}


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


def test_own_edits_take_effect(made):
    assert made["flipped"].effects["accuracy"].interval[0] > 0
    kg = made["kg"]
    assert len(kg.train) - len(made["cut"].apply(kg).train) == len(made["links"]) > 0
    assert 0 < (made["before"] != made["after"]).mean() < 0.5


def test_the_registered_attack_spends_its_budget(made):
    entry, graph = made["registered"], made["graph"]
    poison = entry.load()(made["key"], graph, entry.configured({"ratio": 0.03})).poison
    assert (poison.apply(graph).labels != graph.labels).sum() == 9


def test_a_saved_policy_attacks_without_learning(made):
    heads = [
        each.policy["heads"][1]["params"]["output"] for each in (made["reused"], made["result"])
    ]
    np.testing.assert_array_equal(*heads)
    assert made["reused"].objective > 0.9 * made["result"].objective


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="PyG 2.8's layers fail on Python 3.15")
def test_pyg_and_pykeen(folder, start):
    pytest.importorskip("torch_geometric")
    pytest.importorskip("pykeen")
    made = run(NEED_PEERS, folder, dict(start))
    assert made["gat_loss"] > 2 and made["pyg_loss"] < 0.1
    assert made["ends"].shape[1] == 2 * (made["graph"].num_edges + len(made["result"].poison.edges))
    added = len(made["attacked"].poison.facts)
    assert made["keen"].training.num_triples == len(made["kg"].train) + added
    assert made["keen_effect"].poisoned.scores.shape == (2, 12)


def test_the_tutorial_supports_its_decision(tmp_path, capsys, caplog):
    made = run(blocks("tutorial.md"), tmp_path, {})
    printed, shown = capsys.readouterr().out + caplog.text, blocks("tutorial.md", "text")
    # The other output holds trained models' figures, which differ between machines.
    for start in ("my_graph: ", "The attacker acts"):
        assert next(text for text in shown if text.startswith(start)) in printed
    assert made["damage"].points_lost > made["control"].points_lost + 10
    bare, defended = (row["worst_drop"] for row in made["found"].tables["defences"])
    assert made["found"].worst_drop == bare > 2 * defended
    assert (tmp_path / "audit" / "report.html").exists()


def test_the_pure_functions_compose(tmp_path):
    made = run(blocks("jax.md"), tmp_path, {"__name__": "example"})
    assert made["right"].shape == (4, 300) and made["right"].mean() > 0.7
    assert made["poison"].apply(made["graph"]).num_edges == 580 + made["env"].horizon
    assert made["outcomes"].gain.shape == (8,) and np.isfinite(made["batch"].loss)
    assert "Dense_0" in made["result"].policy["heads"][0]["params"]
