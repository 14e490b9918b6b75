import json
from pathlib import Path

import matplotlib


def test_the_nipa_notebook_runs():
    matplotlib.use("agg")
    notebook = json.loads((Path(__file__).parents[1] / "notebooks" / "nipa.ipynb").read_text())
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["attacked"].points_lost > names["control"].points_lost
