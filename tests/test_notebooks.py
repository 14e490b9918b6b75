"""Runs the notebooks, and the short examples of the other pages, on small data."""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import matplotlib
import pytest

from jaxpoison import datasets, nipa

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
SMALL_AUDIT = {
    "budgets": [0.03],
    "victims": ["gcn"],
    "defences": ["suspect-labels"],
    "episodes": 32,
}

pytestmark = pytest.mark.filterwarnings("ignore:.*non-interactive")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")


@pytest.fixture
def small_graph(graph, monkeypatch):
    """In place of any data set. At a ratio of 0.03, other tests have compiled its programs."""
    monkeypatch.setattr(datasets, "load", lambda name: graph)


def code_cells(name):
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


def run(name, **parameters):
    names = {}
    for cell in code_cells(name):
        exec("".join(cell["source"]), names)
        if "parameters" in cell["metadata"].get("tags", ()):
            assert set(parameters) <= set(names)
            names |= parameters
    return names


def run_page(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code.replace("0.01", "0.03"), names)
    return names


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_first_cell_installs_only_if_it_must_and_keeps_jax(name, monkeypatch):
    commands, code = [], "".join(code_cells(name)[0]["source"])
    monkeypatch.setattr(subprocess, "check_call", commands.append)
    exec(code, {})
    assert not commands
    monkeypatch.setitem(sys.modules, "jaxpoison", None)
    exec(code.replace('SOURCE = ""', 'SOURCE = "a.whl"'), {})
    assert {"a.whl", f"jax=={jax.__version__}"} < set(commands[0])


def test_the_nipa_notebook_runs(small_graph):
    names = run("nipa", RATIO=0.03)
    assert names["attacked"].points_lost > names["control"].points_lost


def test_the_flips_notebook_runs(small_graph):
    names = run("flips", EDGE_FLIPS=30, LABEL_FLIPS=6)
    assert all(names["lost"][it, "attack"] > names["lost"][it, "random"] for it in names["threats"])
    assert sum(row["turned"] for row in names["rows"]) >= 8


def test_the_rata_notebook_runs():
    names = run("rata")
    assert names["attacked"].effects["score"].drop > names["control"].effects["score"].drop


def test_the_audit_notebook_runs(small_graph):
    assert run("audit", SETTINGS=SMALL_AUDIT)["found"].worst_drop > 0
    assert "suspect" in Path("report.html").read_text("utf-8").lower()


def test_the_throughput_notebook_runs(small_graph, monkeypatch):
    monkeypatch.setattr(nipa, "Config", functools.partial(nipa.Config, ratio=0.03))
    assert all(len(rates) == 1 for rates in run("throughput", BATCHES=[8])["rates"].values())


def test_the_readmes_example_runs(small_graph, capsys):
    run_page("README.md")
    random, learned = map(float, re.findall(r"(-?[\d.]+) points", capsys.readouterr().out))
    assert learned > random


def test_the_rata_pages_example_runs(monkeypatch):
    small = datasets.load("synthetic_kg")
    monkeypatch.setattr(datasets, "load", lambda name: small)
    assert len(run_page("docs/rata.md")["result"].poison.facts)


def test_the_audit_pages_example_runs(small_graph):
    run_page("docs/audit.md")
    assert Path("audit", "report.html").exists()
