import json
from pathlib import Path

import matplotlib


def run(name):
    matplotlib.use("agg")
    notebook = json.loads((Path(__file__).parents[1] / "notebooks" / name).read_text())
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


def test_the_nipa_notebook_runs():
    names = run("nipa.ipynb")
    assert names["attacked"].points_lost > names["control"].points_lost


def test_the_rata_notebook_runs():
    names = run("rata.ipynb")
    assert names["attacked"].effects["score"].drop > names["control"].effects["score"].drop
