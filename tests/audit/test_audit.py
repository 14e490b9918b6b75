import csv
import json
import os
import re
import shutil
import subprocess

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, audit, cli, datasets, defences
from jaxpoison.audit import graph_backend, study
from jaxpoison.audit.losses import worse
from jaxpoison.graph.models import victim

KEY = jax.random.key(0)
HOSTILE = ["<script>document.title='run'</script>", '=HYPERLINK("x")', "a & b " + "long" * 30]
OPTIONS = ["--budgets", "0.03", "--victims", "gcn", "mlp", "--episodes", "32"]
OPTIONS += ["--defences", "jaccard", "suspect-labels"]


def sheet(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, graph):
    """An audit that was stopped once, and then failed its gate."""
    folder, arrays = tmp_path_factory.mktemp("audit"), jaxpoison.to_arrays(graph)
    named = jaxpoison.Graph.create(**arrays | {"labels": [HOSTILE[i] for i in graph.labels]})
    datasets.save(folder / "<b>data", named)
    command = ["audit", str(folder / "<b>data"), "--out", str(folder / "out"), *OPTIONS]

    def stop(*args):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph_backend.GraphBackend, "at_risk", stop)
        with pytest.raises(SystemExit, match="130"):
            cli.main(command)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="3"):
        patch.setattr(victim, "fit_logits", pytest.fail)
        cli.main([*command, "--max-drop", "5"])
    return folder


def test_the_numbers_hold_together(folder):
    numbers = json.loads((folder / "out" / "result.json").read_text())
    tables, damage = numbers["tables"], {row["attack"]: row for row in numbers["tables"]["damage"]}
    assert {path.name for path in (folder / "out").iterdir()} == {*numbers["files"], "result.json"}
    drops = [row[name] for row in damage.values() for name in ("drop", "balanced_drop")]
    assert numbers["worst_drop"] == max(drops) > 5 and 33 < numbers["majority_rate"] < 45
    assert damage["nipa"]["low"] > damage["random"]["high"]
    assert damage["nipa-no-labels"]["drop"] > 0
    assert all(row["worst_drop"] >= row["usual_drop"] for row in tables["defences"])
    assert tables["defences"][1]["adaptive"] == defences.Pruning.adaptation
    assert len(tables["matrix"]) == 6 and worse(worst := tables["matrix"][0]).drop == max(drops)
    by_class = [[row[key] for row in tables["classes"]] for key in ("drop", "test_nodes")]
    assert np.average(by_class[0], weights=by_class[1]) == pytest.approx(worst["drop"])
    assert np.mean(by_class[0]) == pytest.approx(worst["balanced_drop"])
    assert f"{numbers['worst_drop']:.1f} points" in numbers["findings"]["How much can I lose?"]
    for name, rows in tables.items():
        assert len(sheet(folder / "out" / f"{name}.csv")) == len(rows) > 0


def test_names_stay_text(folder):
    page = (folder / "out" / "report.html").read_text("utf-8")
    assert "<script" not in page and "<b>data" not in page and "&lt;script&gt;" in page
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    classes = {row["class"] for row in sheet(folder / "out" / "classes.csv")}
    assert classes == {HOSTILE[0], "'" + HOSTILE[1], HOSTILE[2]}


@pytest.mark.parametrize("width", [360, 1280])
def test_the_report_fits_a_real_browser(folder, tmp_path, width):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    probe = f"""<iframe src="{(folder / "out" / "report.html").as_uri()}" width="{width}" onload="
        const page = this.contentDocument, root = page.documentElement;
        const drawn = [...page.querySelectorAll('circle')].filter(c => c.getBBox().width).length;
        document.title = JSON.stringify([root.scrollWidth - root.clientWidth, drawn, page.title]);
    "></iframe>"""
    (tmp_path / "probe.html").write_text(probe)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
        tmp_path / "probe.html",
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    overflow, drawn, title = json.loads(re.search("<title>(.*)</title>", dom)[1])
    assert overflow == 0 and drawn > 4 and title.startswith("Poisoning audit of")


def test_the_gate_passes_under_its_limit(folder, monkeypatch, tmp_path):
    found = audit.Audit({}, 4.9, {}, None, None, {})
    monkeypatch.setattr(audit, "run", lambda *args, **options: found)
    assert cli.main(["audit", "synthetic", "--out", str(tmp_path), "--max-drop", "5"]) is None


def test_scan_from_the_command_line(folder, tmp_path, capsys):
    command = ["scan", str(folder / "<b>data"), "--top", "3", "--out", str(tmp_path / "all.csv")]
    cli.main(command)
    rows, lines = sheet(tmp_path / "all.csv"), capsys.readouterr().out.splitlines()
    assert len(rows) == 300 and [line.split()[0] for line in lines[1:4]] == [
        r["node"] for r in rows[:3]
    ]
    with pytest.raises(SystemExit, match="already exists"):
        cli.main(command)


def test_facts_with_a_defence_of_ones_own(kg, tmp_path):
    guards = {"bursts": [defences.Bursts(0.05)], "nothing": lambda data: data}
    cfg = audit.Config(
        budgets=[1], victims=["transe"], defences=guards, targets=12, episodes=10, seeds=2
    )
    found = audit.run(KEY, kg, cfg, out=tmp_path)
    bare, bursts, nothing = found.tables["defences"]
    assert nothing["usual_score_drop"] == pytest.approx(bare["usual_score_drop"], rel=0.2)
    assert bursts["worst_drop"] >= bursts["usual_drop"] != bare["usual_drop"]
    damage = {row["attack"]: row for row in found.tables["damage"]}
    assert set(damage) == {"rata", "random", "direct-add", "rata-vs-bursts"}
    assert damage["rata"]["score_drop"] > damage["random"]["score_drop"]
    assert (
        len(found.tables["targets"]) == 12
        and "risk spent" in (tmp_path / "report.html").read_text()
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"victims": ["transe"]}, "victims must be among gcn"),
        ({"defences": ["bursts"]}, "defences must be among jaccard"),
        ({"budgets": [0.001, 0.1]}, "too small to inject one node"),
        ({"targets": 5}, "targets is for facts"),
        ({"defences": {"mine": defences.Pruning}}, "a defence must be a function"),
    ],
)
def test_bad_settings_are_refused_before_any_attack(graph, monkeypatch, settings, cause):
    monkeypatch.setattr(study, "_Study", pytest.fail)
    with pytest.raises(InputError, match=cause):
        audit.run(KEY, graph, audit.Config(**settings))
