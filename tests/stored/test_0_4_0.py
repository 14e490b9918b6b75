"""Files that jaxpoison 0.4.0 wrote. They must never be written again by a later version.

With `tiny.npz` saved from `synthetic(0, nodes=100, classes=3, features=30)`, and `families` from
`synthetic_kg(0, families=10)`, they came from:

    jaxpoison attack nipa tiny.npz --ratio 0.03 --episodes 32 --batch 8 --out nipa
    jaxpoison attack rata families --dim 8 --targets 3 --episodes 10 --seeds 2 --out rata
    jaxpoison reproduce nipa --out cells --data tiny.npz --parts table4 --methods random \\
        --settings default --ratios 0.03 --seeds 0 1
    jaxpoison reproduce rata --out cells --data synthetic_kg --quick --parts table1 \\
        --models transe --methods direct-add random-facts

The expected values are those that 0.4.0 gave.
"""

import csv
import dataclasses
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import cli, datasets
from jaxpoison.io.kg import triples

STORED = Path(__file__).parent / "0.4.0"


@pytest.fixture(scope="module")
def tiny():
    return datasets.synthetic(0, nodes=100, classes=3, features=30)


def report(method):
    return json.loads((STORED / method / "result.json").read_bytes())


@pytest.mark.parametrize(
    ("method", "arrays", "size", "total"),
    [("nipa", 15, 2243, 516.96325), ("rata", 20, 4260, 1030.52463)],
)
def test_a_policy_has_all_its_weights(method, arrays, size, total):
    leaves = jax.tree.leaves(jaxpoison.load_policy(STORED / method / "policy.npz"))
    assert (len(leaves), sum(leaf.size for leaf in leaves)) == (arrays, size)
    assert sum(np.abs(leaf).sum(dtype=float) for leaf in leaves) == pytest.approx(total)


def test_nipas_policy_plays(graph, cfg, assert_within_rules):
    policy = jaxpoison.load_policy(STORED / "nipa/policy.npz")
    one_batch = dataclasses.replace(cfg, episodes=cfg.batch)
    result = jaxpoison.nipa.attack(jax.random.key(0), graph, policy, one_batch)
    assert_within_rules(graph, result.poison, cfg.ratio)
    jax.tree.map(np.testing.assert_array_equal, result.policy, policy)


def test_ratas_policy_plays(kg, victims, rata_cfg, assert_legal):
    policy, victim = jaxpoison.load_policy(STORED / "rata/policy.npz"), victims("transe")
    result = jaxpoison.rata.attack(jax.random.key(0), kg, policy, rata_cfg, victim=victim)
    assert len(result.poison.facts)
    assert_legal(result, most=rata_cfg.most_facts)
    jax.tree.map(np.testing.assert_array_equal, result.policy, policy)


def test_the_victim_scores_as_it_did():
    kg = datasets.synthetic_kg(0, families=10)
    victim = jaxpoison.load_victim(STORED / "rata/victim.npz")
    assert (victim.name, victim.training.dim, victim.training.learning_rate) == ("transe", 8, 0.8)
    assert (victim.names_digest, victim.facts_digest) == (kg.names_digest, kg.facts_digest)
    assert {"slope": victim.slope, "intercept": victim.intercept} == report("rata")["calibration"]
    facts = kg.test[:3]
    np.testing.assert_allclose(victim.score(facts), [-1.0493702, -4.063889, -4.899588], 1e-4)
    np.testing.assert_allclose(victim.plausibility(facts), [0.998217, 0.857761, 0.631973], 1e-4)


def test_the_poisoned_graph_is_the_clean_one_and_the_reported_poison(tiny):
    poisoned, said = datasets.load(STORED / "nipa/poisoned.npz"), report("nipa")
    assert poisoned.idx_injected.tolist() == [100, 101, 102] and said["injected_nodes"] == 3
    assert poisoned.num_edges - tiny.num_edges == said["injected_edges"] == 11
    assert (poisoned.adjacency()[:100, :100] != tiny.adjacency()).nnz == 0
    np.testing.assert_array_equal(poisoned.dense_features()[:100], tiny.dense_features())
    np.testing.assert_array_equal(poisoned.labels[:100], tiny.labels)
    np.testing.assert_array_equal(poisoned.idx_train, [*tiny.idx_train, 100, 101, 102])
    np.testing.assert_array_equal(poisoned.idx_val, tiny.idx_val)
    np.testing.assert_array_equal(poisoned.idx_test, tiny.idx_test)


def test_the_targets_keep_their_order():
    assert triples.read_facts(STORED / "rata/targets.tsv") == [
        ["person_20", "married_to", "person_21"],
        ["person_12", "married_to", "person_13"],
        ["person_21", "parent_of", "person_23"],
    ]


def test_an_old_runs_folder_is_known_by_its_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "nipa", "cora")
    assert datasets.name_of("cora") == "cora"
    Path("cora/result.json").unlink()
    assert datasets.name_of("cora") is None


def drawn(paper, table, data, out, *options):
    shutil.copy(STORED / "cells" / f"{paper}-cells.json", out)
    cli.main(["reproduce", paper, "--out", str(out), "--draw-only", *options])
    with (out / f"{paper}-{table}.csv").open(newline="") as file:
        return {row["method"]: row for row in csv.DictReader(file) if row["data"] == data}


def test_nipas_cells_are_drawn(tmp_path):
    row = drawn("nipa", "table4", "tiny", tmp_path)["random"]
    assert (row["status"], row["seeds"]) == ("measured", "2")
    assert float(row["accuracy"]) == pytest.approx((0.5275 + 0.635) / 2, abs=1e-3)


def test_ratas_cells_are_drawn(tmp_path):
    rows = drawn("rata", "quick-table1", "synthetic_kg", tmp_path, "--quick")
    assert rows.keys() == {"direct-add", "random-facts"}
    assert float(rows["direct-add"]["spent"]) == pytest.approx(3.378, abs=1e-3)
    assert float(rows["direct-add"]["score_drop"]) == pytest.approx(13.6254 - 10.3075, abs=1e-3)


def test_new_cells_of_the_same_data_may_join_the_old_ones(tiny, tmp_path):
    """Each cell holds a digest of its data, and a run refuses cells with another."""
    shutil.copy(STORED / "cells/nipa-cells.json", tmp_path)
    (path,) = datasets.save(tmp_path / "tiny.npz", tiny)
    options = ["--out", str(tmp_path), "--data", str(path), "--parts", "table4", "--draw-only"]
    cli.main(["reproduce", "nipa", *options])
    datasets.save(path, tiny.replace(edges=tiny.edges[1:]), overwrite=True)
    with pytest.raises(SystemExit, match="other data named tiny"):
        cli.main(["reproduce", "nipa", *options])
