import csv
import itertools
import json

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import cli, datasets, nipa
from jaxpoison.io import catalogue
from jaxpoison.reproduce import nipa_paper, rata_paper, sources


def table(out, name, **where):
    with (out / f"{name}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [row for row in rows if all(row[k] == str(v) for k, v in where.items())]


def saved(out, paper="nipa"):
    return json.loads((out / f"{paper}-cells.json").read_text())["cells"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def reproduce(graph, tmp_path, out):
    datasets.save(tmp_path / "mine.npz", graph)

    def call(options, data=(str(tmp_path / "mine.npz"),)):
        chosen = ["--data", *data] if data else []
        cli.main(["reproduce", "nipa", "--out", str(out), *chosen, *options.split()])

    return call


RANDOM = "--parts table4 --methods random --settings default --ratios 0.03"


@pytest.mark.cpu_only
def test_a_row_is_what_the_library_measures(reproduce, out, graph, cfg):
    reproduce(f"{RANDOM} --seeds 0 1")
    lost = []
    for key in map(jax.random.key, (0, 1)):
        poison = jaxpoison.baselines.random(key, graph, cfg).poison
        lost.append(jaxpoison.evaluate(key, graph, poison).points_lost)
    (row,) = table(out, "nipa-table4", data="mine")
    assert (row["status"], row["seeds"], row["published_accuracy"]) == ("measured", "2", "")
    assert float(row["points_lost"]) == pytest.approx(np.mean(lost), abs=1e-3)
    assert float(row["points_lost_sd"]) == pytest.approx(np.std(lost, ddof=1), abs=1e-3)
    (row,) = table(out, "nipa-table4", data="pubmed", method="nipa", setting="paper", ratio=0.01)
    assert (row["status"], row["accuracy"], row["published_accuracy"]) == ("not run", "", "0.8242")
    assert (out / "nipa-table4.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_draws_what_it_has_and_resumes(reproduce, out, monkeypatch):
    seeds, random = [], jaxpoison.baselines.random

    def attack(key, *args, **options):
        seeds.append(int(jax.random.key_data(key)[1]))
        if len(seeds) == 2:
            raise KeyboardInterrupt
        return random(key, *args, **options)

    monkeypatch.setattr(jaxpoison.baselines, "random", attack)
    with pytest.raises(SystemExit, match="130"):
        reproduce(f"{RANDOM} --seeds 0 1 2")
    assert table(out, "nipa-table4", data="mine")[0]["seeds"] == "1"
    reproduce(f"{RANDOM} --seeds 0 1 2")
    assert seeds == [0, 1, 1, 2] and table(out, "nipa-table4", data="mine")[0]["seeds"] == "3"
    assert all(path.is_file() for path in out.iterdir())


def test_quick_cells_are_labelled_and_kept_apart(reproduce, out):
    reproduce(f"{RANDOM} --seeds 0")
    full = (out / "nipa-table4.csv").read_bytes()
    reproduce("--quick --parts table4 table5 --methods nipa random --ratios 0.03")
    assert (out / "nipa-table4.csv").read_bytes() == full
    rows = {row["method"]: row for row in table(out, "nipa-quick-table4", data="mine")}
    assert {row["status"] for row in rows.values()} == {"quick"}
    assert float(rows["nipa"]["points_lost"]) > float(rows["random"]["points_lost"])
    clean, poisoned = table(out, "nipa-quick-table5", data="mine")
    assert clean["gini"] != poisoned["gini"] and poisoned["ratio"] == "0.03"


def test_missing_data_is_not_run_and_stops_nothing(reproduce, out, real_data, monkeypatch, capsys):
    def offline(*args):
        raise OSError("no network")

    monkeypatch.setattr(catalogue.pooch, "HTTPDownloader", offline)
    reproduce("--parts table2", data=())
    rows = {row["data"]: row for row in table(out, "nipa-table2")}
    assert rows["cora_ml"]["edges"] == rows["cora_ml"]["published_edges"] == "7981"
    assert (rows["dblp"]["nodes"], rows["dblp"]["published_nodes"]) == ("16191", "")
    if not (real_data / "pubmed.npz").exists():
        assert rows["pubmed"]["status"] == "not run"
        assert "not run: pubmed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ratios 2", "ratio must be"),
        ("--removed 50", "edges removed"),
        ("--seeds -1", "seed must be"),
        ("--settings default papre", "papre"),
        ("--parts table4 --degrees 3", "degree 3"),
        ("--draw-only", "no cells"),
        ("--parts table4 --methods random --seeds 0 --ratios 0.001", "too small"),
    ],
)
def test_bad_options_name_their_cause(reproduce, out, options, message):
    with pytest.raises(SystemExit, match=message):
        reproduce(options)
    assert not any(out.glob("*"))


def test_nothing_of_the_users_is_lost_or_mixed_up(reproduce, out, tmp_path, graph):
    out.mkdir()
    (out / "nipa-table4.csv").write_text("mine")
    with pytest.raises(SystemExit, match="already exists"):
        reproduce(f"{RANDOM} --seeds 0")
    (out / "nipa-table4.csv").unlink()
    reproduce(f"{RANDOM} --seeds 0")
    datasets.save(tmp_path / "mine.npz", nipa_paper.thinned(graph, 0.5, 0), overwrite=True)
    with pytest.raises(SystemExit, match="other data named mine"):
        reproduce(f"{RANDOM} --seeds 1")
    with pytest.raises(SystemExit, match="not a Graph"):
        reproduce(RANDOM, data=["synthetic_kg"])
    assert len(saved(out)) == 1
    given = ["a/b.tar.gz", "c/", "Cora-ML", "data/cora_ml.npz", "dblp"]
    assert [*sources.by_name(given)] == ["b", "c", "cora_ml", "cora_ml-own", "dblp"]


def test_the_ablation_leads_from_the_paper_to_the_default():
    steps = [nipa_paper.config(nipa_paper.Cell("", "nipa", name)) for name in nipa_paper.STEPS]
    assert steps[0] == nipa.Config.paper()
    left = [{k for k, v in vars(step).items() if v != getattr(nipa.Config(), k)} for step in steps]
    assert all(after < before for before, after in itertools.pairwise(left))
    assert left[-1] == {
        "pretrained",
        "refine",
        "one_label_starts",
        "finalists",
        "hidden",
        "learning",
    }


def test_thinning_keeps_a_subset_of_the_edges(graph):
    half, tenth = ({*map(tuple, nipa_paper.thinned(graph, x, 1).edges)} for x in (0.5, 0.9))
    assert tenth < half < {*map(tuple, graph.edges)}
    assert len(tenth) == pytest.approx(graph.num_edges / 10, abs=1)


@pytest.mark.parametrize("paper", [nipa_paper.PAPER, rata_paper.PAPER])
def test_every_cell_of_the_full_grid_has_a_config(paper):
    for part in paper.parts.values():
        cells = [*part.cells(paper.cell, {"seed": [0]}, False)]
        assert cells and all(part.holds(cell) and paper.config(cell) for cell in cells)


def test_rata_beside_its_baselines_and_the_papers_digits(out, kg, tmp_path):
    datasets.save(tmp_path / "facts", kg)
    options = "--quick --parts table1 --models transe --methods direct-add random-facts rata"
    cli.main(
        ["reproduce", "rata", "--out", str(out), "--data", f"{tmp_path}/facts", *options.split()]
    )
    rows = {row["method"]: row for row in table(out, "rata-quick-table1", data="facts")}
    assert np.ptp([float(row["clean_mrr"]) for row in rows.values()]) < 0.01
    assert 0 < float(rows["rata"]["spent"]) <= 0.81 * float(rows["direct-add"]["spent"])
    assert float(rows["rata"]["score_drop"]) > 0
    (row,) = table(out, "rata-quick-table2", data="wn18", method="criage")
    assert [row[f"published_{name}"] for name in ("mrr", "hits_at_10")] == ["0.26", "0.51"]
    assert (out / "rata-quick-table1.png").exists() and len(saved(out, "rata")) == 3
