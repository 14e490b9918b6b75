import csv
import json

import numpy as np
import pytest

import jaxpoison
from jaxpoison import cli
from jaxpoison.io.graph import npz
from jaxpoison.io.kg import fact_output


@pytest.fixture
def attack(kg, victims, tmp_path):
    (data := tmp_path / "my facts").mkdir()
    for part in ("train", "valid", "test"):
        fact_output.write_table(data / f"{part}.tsv", kg.names(getattr(kg, part)))
    jaxpoison.save_victim(tmp_path / "victim.npz", victims("transe"))

    def call(method, *options):
        shared = ["--victim", str(tmp_path / "victim.npz"), "--out", str(tmp_path / "run")]
        cli.main(["attack", method, str(data), "--seeds", "2", *shared, *options])

    return call


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


def test_what_a_run_writes(attack, kg, tmp_path, capsys):
    attack("rata", "--targets", "12", "--budget", "50%", "--episodes", "10", "--seed", "3")
    run = tmp_path / "run"
    result = json.loads((run / "result.json").read_text())
    (target_header, *targets), (header, *rows) = map(
        table, (run / "targets.tsv", run / "poison.tsv")
    )
    assert target_header == ["head", "relation", "tail"] == header[:3]
    assert header[3:] == ["risk", "target"] and len(rows) == result["added_facts"]
    assert len(set(map(tuple, targets)) & set(kg.names(kg.test))) == 12
    risks, owners = [float(row[3]) for row in rows], [int(row[4]) for row in rows]
    assert (np.bincount(owners, risks, 12) <= result["budgets"]).all()
    victim = jaxpoison.load_victim(run / "victim.npz")
    np.testing.assert_allclose(1 - victim.plausibility(kg.ids([row[:3] for row in rows])), risks)
    assert (result["format_version"], result["seed"], result["config"]["budget"]) == (1, 3, "50%")
    ours, random = (result[name]["score"] for name in ("effects", "random_effects"))
    assert ours["drop"] > random["drop"] and ours["clean"] == random["clean"]
    assert f"{ours['drop']:.3f}" in capsys.readouterr().out


def test_a_runs_targets_serve_another_and_are_never_overwritten(attack, tmp_path):
    attack("direct-add", "--targets", "12", "--facts", "2")
    targets = tmp_path / "run" / "targets.tsv"
    assert len(table(tmp_path / "run" / "poison.tsv")) <= 1 + 12 * 2
    with pytest.raises(SystemExit, match="already exists"):
        attack("random-facts")
    with pytest.raises(SystemExit, match="is the input"):
        attack("random-facts", "--targets", str(targets), "--overwrite")
    attack("random-facts", "--targets", str(targets), "--out", str(tmp_path / "other"))
    assert (tmp_path / "other" / "targets.tsv").read_bytes() == targets.read_bytes()


def test_an_empty_poison_is_said_and_written(attack, tmp_path, capsys):
    attack("greedy-facts", "--targets", "12", "--budget", "0")
    assert "the budget is too small" in capsys.readouterr().out
    assert len(table(tmp_path / "run" / "poison.tsv")) == 1


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("rata", ["--ratio", "0.1"], "--ratio does not apply to rata"),
        ("nipa", [], "--victim does not apply to nipa"),
        ("rata", ["--budget", "lots"], "budget must be"),
        ("rata", ["--targets", "missing.tsv"], "missing.tsv is neither"),
        ("rata", ["--seeds", "1"], "seeds must be at least 2"),
        ("rata", ["--model", "distmult"], "the victim is a transe model"),
        ("criage", [], "criage needs"),
        ("direct-add", ["--episodes", "3"], "does not learn"),
    ],
)
def test_bad_options_end_with_a_message(attack, tmp_path, method, options, cause):
    with pytest.raises(SystemExit, match=cause):
        attack(method, *options)
    assert not list(tmp_path.glob("run/*"))


def test_bad_targets_end_with_a_message(attack, kg, tmp_path):
    for fact, cause in [
        (("a", "b", "c"), "no entity named 'a'"),
        (kg.names(kg.train)[0], "already a training fact"),
    ]:
        fact_output.write_table(tmp_path / "targets", [fact])
        with pytest.raises(SystemExit, match=cause):
            attack("rata", "--targets", str(tmp_path / "targets"))


def test_each_method_refuses_the_other_kind_of_data(graph, tmp_path):
    with pytest.raises(SystemExit, match="is a knowledge graph"):
        cli.main(["attack", "nipa", "synthetic_kg", "--out", str(tmp_path)])
    npz.write(graph, (tmp_path / "graph.npz"))
    with pytest.raises(SystemExit, match="not a knowledge graph"):
        cli.main(["attack", "rata", str(tmp_path / "graph.npz"), "--out", str(tmp_path)])
