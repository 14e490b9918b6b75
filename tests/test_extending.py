"""Attacks and a defence from outside the package, each one function and one registry entry."""

import dataclasses
import json

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import GraphPerturbation, InputError, audit, cli, datasets, registry
from jaxpoison.audit import findings

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("own_registry")


def flip_and_cut(key, graph, cfg, **options):
    """Gives most training nodes the next class, and removes ten edges."""
    labels = {node: (graph.labels[node] + 1) % 3 for node in graph.idx_train[:25]}
    edits = GraphPerturbation(labels=labels, removed_edges=graph.edges[:10])
    return jaxpoison.AttackResult(poison=edits)


def cut_ties(key, kg, cfg, victim=None, **options):
    """Removes the training facts between each target's two entities."""
    context = jaxpoison.kg.AttackContext.of(key, kg, cfg, victim)
    pairs = {frozenset(ends) for ends in context.targets[:, ::2].tolist()}
    return context.result([], kg.train[[frozenset(e) in pairs for e in kg.train[:, ::2].tolist()]])


@dataclasses.dataclass(frozen=True)
class OnlyValidation:
    def __call__(self, graph):
        return graph.replace(idx_train=graph.idx_val[1:], idx_val=graph.idx_val[:1])


def register():
    registry.register(
        registry.Attack("flip-and-cut", "graph", flip_and_cut, changes=("flip labels",)),
        registry.Attack("cut-ties", "facts", cut_ties, changes=("remove facts",)),
        registry.Defence("only-validation", "graph", lambda graph: [OnlyValidation()]),
    )


def test_evaluate_takes_any_perturbation_or_the_edited_graph(graph, cfg):
    poison = flip_and_cut(KEY, graph, cfg).poison
    found, edited = (jaxpoison.evaluate(KEY, graph, it) for it in (poison, poison.apply(graph)))
    assert found.points_lost == pytest.approx(edited.points_lost, abs=1)
    low, high = found.effects["accuracy"].interval
    assert 0.2 < low < found.points_lost / 100 < high
    ends = {*graph.edges[:10].ravel(), *graph.idx_train[:25]}
    assert set(np.flatnonzero(poison.touched(graph))) == ends


def test_evaluate_takes_any_perturbation_or_the_edited_facts(kg, victims):
    cfg = jaxpoison.kg.AttackConfig(targets=12)
    poison = cut_ties(KEY, kg, cfg, victims("transe")).poison
    about = {"targets": poison.targets, "training": poison.training}
    found = jaxpoison.evaluate(KEY, kg, poison).effects["score"]
    edited = jaxpoison.evaluate(KEY, kg, poison.apply(kg), **about).effects["score"]
    assert found.drop > found.noise and edited.drop == pytest.approx(found.drop, rel=0.1)
    with pytest.raises(InputError, match="is no training fact"):
        dataclasses.replace(poison, removed=poison.targets).apply(kg)


def test_edited_facts_may_not_leak_what_is_tested(kg):
    with pytest.raises(InputError, match="holds the target"):
        jaxpoison.evaluate(KEY, kg, kg.with_facts(kg.test[:6]), targets=kg.test[:6])
    with pytest.raises(InputError, match="other test facts"):
        jaxpoison.evaluate(KEY, kg, kg.with_parts(kg.train, kg.test, kg.valid))


def test_features_can_be_replaced_by_a_matrix(graph):
    shuffled = graph.replace(features=graph.dense_features()[::-1])
    assert jaxpoison.evaluate(KEY, graph, shuffled).points_lost > 5


def test_a_trained_model_refuses_its_columns_in_another_order(graph, tmp_path):
    datasets.save(tmp_path / "graph", graph)
    trained = jaxpoison.fit(KEY, datasets.load(tmp_path / "graph"))
    nodes = tmp_path / "graph" / "nodes.csv"
    nodes.write_text(nodes.read_text().replace("x0,x1,", "x1,x0,"))
    with pytest.raises(InputError, match="'x1' stands where training had 'x0'"):
        trained.predict(datasets.load(tmp_path / "graph"))


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (lambda g: GraphPerturbation(added_edges=g.edges[:1, ::-1]), "already has the added edge"),
        (lambda g: GraphPerturbation(removed_edges=[(0, 1)]), "lacks the removed edge"),
        (lambda g: GraphPerturbation(added_edges=[(0, 300)]), "out of range"),
        (lambda g: GraphPerturbation(labels={g.idx_test[0]: 0}), "training or validation nodes"),
        (lambda g: g.replace(labels=(g.labels + 1) % 3), "test labels"),
    ],
)
def test_edits_that_do_not_fit_name_their_cause(graph, edits, cause):
    with pytest.raises(InputError, match=cause):
        jaxpoison.evaluate(KEY, graph, edits(graph))


def test_they_reach_the_audit(graph, tmp_path):
    register()
    cfg = audit.Config(budgets=[0.03], victims=["gcn"], defences=["only-validation"], episodes=32)
    found = audit.run(KEY, graph, cfg, out=tmp_path)
    (row,) = (row for row in found.tables["damage"] if row["attack"] == "flip-and-cut")
    assert (row["labels"], row["removed_edges"], row["nodes"]) == (25, 10, 0)
    assert row["drop"] > 30 and found.tables["defences"][1]["defence"] == "only-validation"
    assert "25 new labels and 10 fewer edges" in findings._spent(found.terms, row)
    assert "flip-and-cut" in (tmp_path / "damage.csv").read_text()
    assert "flip labels" in (tmp_path / "report.html").read_text("utf-8")


def test_they_reach_the_command_line_and_its_files(graph, kg, victims, tmp_path, monkeypatch):
    register()
    monkeypatch.chdir(tmp_path)
    datasets.save("graph", graph), datasets.save("facts", kg)
    jaxpoison.save_victim("victim.npz", victims("transe"))
    cli.main(["attack", "flip-and-cut", "graph", "--out", "graph-run"])
    cli.main(
        [
            "attack",
            "cut-ties",
            "facts",
            "--out",
            "fact-run",
            "--targets",
            "12",
            "--victim",
            "victim.npz",
        ]
    )
    for_graph, for_facts = (
        json.loads((tmp_path / name / "result.json").read_text())
        for name in ("graph-run", "fact-run")
    )
    assert for_graph["poisoned_accuracy"] < for_graph["random_accuracy"] - 0.2
    assert "may: flip labels." in for_graph["threat_model"][0]
    written = datasets.load("graph-run")
    assert (
        written.num_edges == graph.num_edges - 10 and (written.labels != graph.labels).sum() == 25
    )
    removed = len(kg.train) - len(datasets.load("fact-run").train)
    assert removed == for_facts["size"]["removed_facts"] > 0
    assert for_facts["effects"]["score"]["drop"] > 0.1
    with pytest.raises(InputError, match="already registered"):
        register()
