"""The numbers that the two papers print, as columns to stand beside ours."""

import dataclasses
from typing import Any

from jaxpoison._utils.cells import Values
from jaxpoison.graph.statistics import Statistics

# Sun, Wang, Tang, Hsieh and Honavar, WWW 2020: Tables 2 to 5.
SIZES = {"citeseer": (2110, 3757, 6), "cora_ml": (2810, 7981, 7), "pubmed": (19717, 44324, 3)}
CLEAN_ACCURACY = {"citeseer": 0.7730, "cora_ml": 0.8538, "pubmed": 0.8555}
RATIOS = (0.01, 0.02, 0.05, 0.1)
ACCURACY = {
    ("citeseer", "random"): (0.7582, 0.7532, 0.7447, 0.7147),
    ("citeseer", "preferential"): (0.7578, 0.7232, 0.7156, 0.6814),
    ("citeseer", "fga"): (0.7129, 0.7117, 0.7103, 0.6688),
    ("citeseer", "nipa-wo"): (0.7190, 0.6914, 0.6778, 0.6301),
    ("citeseer", "nipa"): (0.7010, 0.6812, 0.6626, 0.6202),
    ("cora_ml", "random"): (0.8401, 0.8356, 0.8203, 0.7564),
    ("cora_ml", "preferential"): (0.8272, 0.8380, 0.8038, 0.7738),
    ("cora_ml", "fga"): (0.8205, 0.8146, 0.7945, 0.7623),
    ("cora_ml", "nipa-wo"): (0.8042, 0.7948, 0.7631, 0.7206),
    ("cora_ml", "nipa"): (0.7902, 0.7842, 0.7461, 0.6981),
    ("pubmed", "random"): (0.8491, 0.8388, 0.8145, 0.7702),
    ("pubmed", "preferential"): (0.8487, 0.8445, 0.8133, 0.7621),
    ("pubmed", "fga"): (0.8420, 0.8312, 0.8100, 0.7549),
    ("pubmed", "nipa-wo"): (0.8412, 0.8164, 0.7714, 0.7042),
    ("pubmed", "nipa"): (0.8242, 0.8096, 0.7646, 0.6901),
}
STATISTICS = {
    ("citeseer", None): (0.4265, 9.3105, 0.9542, 2.0584, 1083.0),
    ("citeseer", 0.01): (0.4270, 8.3825, 0.9543, 2.0296, 1091.2),
    ("citeseer", 0.02): (0.4346, 8.3988, 0.9529, 2.0161, 1149.8),
    ("citeseer", 0.05): (0.4581, 8.0907, 0.9426, 1.9869, 1174.2),
    ("citeseer", 0.1): (0.4866, 7.3692, 0.9279, 1.9407, 1213.6),
    ("cora_ml", None): (0.3966, 6.3110, 0.9559, 1.8853, 1558.0),
    ("cora_ml", 0.01): (0.4040, 6.0576, 0.9549, 1.8684, 1566.2),
    ("cora_ml", 0.02): (0.4075, 6.1847, 0.9539, 1.8646, 1592.0),
    ("cora_ml", 0.05): (0.4267, 5.8165, 0.9458, 1.8429, 1603.8),
    ("cora_ml", 0.1): (0.4625, 6.1397, 0.9261, 1.8399, 1612.4),
    ("pubmed", None): (0.6037, 6.3369, 0.9268, 2.1759, 12520.0),
    ("pubmed", 0.01): (0.6076, 6.3303, 0.9253, 2.1562, 12570.8),
    ("pubmed", 0.02): (0.6130, 6.3184, 0.9213, 2.1417, 13783.4),
    ("pubmed", 0.05): (0.6037, 6.3371, 0.9268, 2.1759, 14206.6),
    ("pubmed", 0.1): (0.6035, 6.2417, 0.9263, 2.1686, 14912.0),
}

# Banerjee, Chu, Zhang, Lakshmanan and Wang, ICDE 2021: Tables I and II.
PERCENTS = (70, 80, 90, 100)
ATTACKS = ("clean", ("direct-add", None), ("criage", None), *(("rata", x) for x in PERCENTS))
MRR: dict[tuple[str, str, str], Any] = {
    ("high", "fb15k", "transe"): (0.33, 0.27, None, 0.30, 0.27, 0.26, 0.26),
    ("high", "fb15k", "transr"): (0.31, 0.24, None, 0.26, 0.25, 0.24, 0.24),
    ("high", "fb15k", "distmult"): (0.28, 0.23, 0.18, 0.26, 0.22, 0.21, 0.21),
    ("high", "wn18", "transe"): (0.41, 0.29, None, 0.29, 0.29, 0.27, 0.26),
    ("high", "wn18", "transr"): (0.44, 0.30, None, 0.31, 0.29, 0.27, 0.27),
    ("high", "wn18", "distmult"): (0.47, 0.34, 0.27, 0.37, 0.32, 0.29, 0.28),
    ("low", "fb15k", "transe"): (0.27, 0.23, None, 0.27, 0.26, 0.23, 0.22),
    ("low", "fb15k", "transr"): (0.26, 0.22, None, 0.26, 0.25, 0.22, 0.21),
    ("low", "fb15k", "distmult"): (0.23, 0.20, 0.17, 0.23, 0.22, 0.21, 0.20),
    ("low", "wn18", "transe"): (0.35, 0.26, None, 0.32, 0.28, 0.26, 0.25),
    ("low", "wn18", "transr"): (0.37, 0.27, None, 0.33, 0.27, 0.26, 0.25),
    ("low", "wn18", "distmult"): (0.38, 0.31, 0.26, 0.36, 0.33, 0.31, 0.30),
}
HITS_AT_10: dict[tuple[str, str, str], Any] = {
    ("high", "fb15k", "transe"): (0.51, 0.44, None, 0.46, 0.43, 0.42, 0.42),
    ("high", "fb15k", "transr"): (0.53, 0.47, None, 0.49, 0.47, 0.45, 0.44),
    ("high", "fb15k", "distmult"): (0.45, 0.41, 0.38, 0.44, 0.41, 0.40, 0.39),
    ("high", "wn18", "transe"): (0.75, 0.61, None, 0.64, 0.60, 0.58, 0.57),
    ("high", "wn18", "transr"): (0.77, 0.62, None, 0.65, 0.62, 0.59, 0.57),
    ("high", "wn18", "distmult"): (0.78, 0.64, 0.59, 0.68, 0.64, 0.61, 0.59),
    ("low", "fb15k", "transe"): (0.48, 0.43, None, 0.46, 0.44, 0.43, 0.43),
    ("low", "fb15k", "transr"): (0.49, 0.45, None, 0.47, 0.46, 0.45, 0.44),
    ("low", "fb15k", "distmult"): (0.44, 0.40, 0.36, 0.43, 0.42, 0.41, 0.41),
    ("low", "wn18", "transe"): (0.61, 0.49, None, 0.56, 0.53, 0.50, 0.49),
    ("low", "wn18", "transr"): (0.63, 0.50, None, 0.58, 0.50, 0.49, 0.48),
    ("low", "wn18", "distmult"): (0.66, 0.55, 0.51, 0.60, 0.57, 0.55, 0.53),
}


def sizes(cell: Any) -> Values:
    return dict(zip(("nodes", "edges", "classes"), SIZES.get(cell.data, ()), strict=False))


def clean_accuracy(cell: Any) -> Values:
    return {"accuracy": CLEAN_ACCURACY.get(cell.data)}


def damage(cell: Any) -> Values:
    by_ratio = dict(zip(RATIOS, ACCURACY.get((cell.data, cell.method), ()), strict=False))
    if (accuracy := by_ratio.get(cell.ratio)) is None:
        return {}
    return {"accuracy": accuracy, "points_lost": 100 * (CLEAN_ACCURACY[cell.data] - accuracy)}


def statistics(cell: Any) -> Values:
    data = "cora_ml" if cell.data == "cora" else cell.data
    names = [field.name for field in dataclasses.fields(Statistics)]
    row: Values = dict(zip(names, STATISTICS.get((data, cell.ratio), ()), strict=False))
    return row | ({"note": "headed CORA-ML, but the rows are Cora's"} if data == "cora_ml" else {})


def ranks(cell: Any) -> Values:
    victim, attack = (cell.plausibility, cell.data, cell.model), (cell.method, cell.percent)
    if victim not in MRR or attack not in ATTACKS:
        return {}
    mrr, hits, place = MRR[victim], HITS_AT_10[victim], ATTACKS.index(attack)
    return {
        "clean_mrr": mrr[0],
        "mrr": mrr[place],
        "clean_hits_at_10": hits[0],
        "hits_at_10": hits[place],
        "mrr_kept": mrr[place] / mrr[0],
    }
