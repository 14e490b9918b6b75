"""What an audit concludes, with victims whose answers the tests set."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, audit, baselines, cli, datasets, nipa
from jaxpoison.audit.fact_backend import FactBackend
from jaxpoison.audit.findings import findings

KEY = jax.random.key(0)
LOSS, SMALLEST, _, ADVICE = range(4)


@pytest.fixture(scope="module")
def skewed(graph):
    """Nine nodes in ten are of one class."""
    labels = (np.arange(300) % 10 == 0).astype(int)
    nodes = np.arange(300)
    return graph.replace(
        labels=labels, idx_train=nodes[:30], idx_val=nodes[30:100], idx_test=nodes[100:]
    )


@pytest.fixture
def run(skewed, monkeypatch):
    """Audits a victim that is right, except that where it is `hurt` it names the majority."""

    def search(key, graph, cfg, **options):
        poison = baselines.random(key, graph, dataclasses.replace(cfg, features="copies")).poison
        return type("Result", (), {"poison": poison, "policy": {"heads": []}})

    monkeypatch.setattr(nipa, "train", search)

    def call(hurt, out=None, **settings):
        def victim(graph, seed):
            labels = np.resize(skewed.labels, graph.num_nodes)
            return np.where(hurt(graph, seed), 0, labels)

        settings = {"budgets": [0.03], "defences": [], "victims": {"mine": victim}} | settings
        found = audit.run(KEY, skewed, audit.Config(**settings), out=out)
        return found, [*found.findings.values()]

    return call


def is_poisoned(graph, seed=0):
    return graph.num_nodes > 300


def test_the_gate_takes_the_worse_of_the_two_losses(run):
    found, answers = run(is_poisoned)
    assert found.tables["damage"][0]["drop"] == pytest.approx(10)
    assert found.worst_drop == pytest.approx(50)
    assert "balanced test accuracy goes from 100.0 to 50.0" in answers[LOSS]
    assert "largest class has an accuracy of 90.0" in answers[LOSS]


def test_a_victim_that_guesses_cannot_be_audited(run, monkeypatch):
    monkeypatch.setattr(nipa, "train", pytest.fail)
    with pytest.raises(InputError, match=r"this model cannot be audited.*50\.0 of 100"):
        run(lambda graph, seed: True)


def test_the_command_does_not_pass_a_model_that_guesses(graph, tmp_path):
    labels = np.random.default_rng(0).permutation(graph.labels)
    datasets.save(data := tmp_path / "noise.npz", graph.replace(labels=labels))
    options = ["--budgets", "0.03", "--max-drop", "5", "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="this model cannot be audited"):
        cli.main(["audit", str(data), *options])


def test_harm_by_any_attack_counts_at_any_budget(run):
    def without_labels(graph, seed):
        return is_poisoned(graph) and len(graph.idx_train) == 30

    _, answers = run(without_labels, budgets=[0.01, 0.03], defences={"none at all": lambda g: g})
    assert answers[SMALLEST].startswith("With 3 added nodes (1% of the graph), nipa-no-labels")
    assert answers[ADVICE].startswith("No defence here is enough")


def test_victims_that_disagree_are_joined_by_more(run):
    def by_luck(graph, seed):
        share = np.random.default_rng(seed).uniform(0.2, 0.8)
        return is_poisoned(graph) & (np.arange(graph.num_nodes) % 97 < 97 * share)

    found, _ = run(by_luck, seeds=2)
    worst = found.tables["damage"][0]
    assert found.about["seeds"] > 2 and 0 < worst["balanced_low"] < worst["balanced_high"] < 60
    assert run(is_poisoned, seeds=2)[0].about["seeds"] == 2


@dataclasses.dataclass
class Keep:
    """A defence that no dict can hold. The victim below reads its mark, the number of edges."""

    edges: int

    def __call__(self, graph):
        return graph.replace(edges=graph.edges[: self.edges])


def test_a_defence_is_chosen_on_validation_data_and_keeps_its_own_figures(run, tmp_path):
    def hurt(graph, seed):
        is_test = np.arange(graph.num_nodes) >= 100
        return is_poisoned(graph) & {1: is_test, 2: ~is_test}.get(graph.num_edges, True)

    defences = {"helps validation": Keep(1), "helps test": Keep(2)}
    found, answers = run(hurt, tmp_path, defences=defences)
    drops = [
        [row[f"{k}_drop"] for row in found.tables["defences"]] for k in ("worst", "validation")
    ]
    np.testing.assert_allclose(drops, [[50, 50, 0], [50, 0, 50]], atol=1e-9)
    assert "best on validation data, helps validation, leaves a loss of 50.0" in answers[ADVICE]
    assert "Keep(edges=1)" in found.html()


def test_a_fact_model_that_guesses_cannot_be_audited(kg, monkeypatch):
    def random_scores(data, seed):
        rng = np.random.default_rng(seed)
        return lambda facts: rng.random(len(facts))

    monkeypatch.setattr("jaxpoison.audit.fact_backend.STAND_INS", ("transe",))
    monkeypatch.setattr(jaxpoison.rata, "train", pytest.fail)
    cfg = audit.Config(victims={"mine": random_scores}, targets=12, seeds=2)
    with pytest.raises(InputError, match=r"this model cannot be audited.*MRR"):
        audit.run(KEY, kg, cfg)


def test_a_callback_is_attacked_through_the_likest_model_and_the_report_says_so(kg, monkeypatch):
    def distmult(data, seed):
        return jaxpoison.kg.fit(jax.random.key(seed), data, "distmult").score

    monkeypatch.setattr("jaxpoison.audit.fact_backend.STAND_INS", ("transe", "distmult"))
    terms = FactBackend(KEY, kg, audit.Config(victims={"mine": distmult}, targets=12), None).terms
    assert "attacks the built-in distmult" in terms.caveat
    assert "how the victim is trained" not in str(terms.threat_model)


@pytest.mark.parametrize(
    ("scans", "verdict"),
    [
        ([(0.6, 0.05)], "Probably. "),
        ([(0.6, 0.55)], "Probably not. "),  # a random ranking would find as much
        ([], "Not reliably. nipa does harm"),
    ],
)
def test_a_scan_counts_only_for_what_it_finds_beyond_chance(run, scans, verdict):
    found, _ = run(is_poisoned)
    damage = [row for row in found.tables["damage"] if row["attack"] in ("random", "nipa")]
    detectors = [
        {"attack": "nipa", "detector": "scan", "precision": precision, "chance": chance}
        for precision, chance in scans
    ]
    tables = found.tables | {"damage": damage, "detectors": detectors}
    assert findings(found.terms, "mine", tables)["Would I notice?"].startswith(verdict)
