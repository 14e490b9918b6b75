"""The time to flip 5% of a graph's edges, beside DeepRobust's Metattack.

python benchmarks/metattack.py --out metattack.json

Each runs in a new process, with nothing compiled. Ours is timed whole, imports included. Metattack
makes ten flips at its example's settings, and only their time is scaled up to the budget.
"""

import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import tyro
from processes import spawn

import jaxpoison

SHARE, TIMED_FLIPS, LIMIT_SECONDS = 0.05, 10, 3600


def ours(data: str) -> None:
    import jax

    cfg = jaxpoison.edges.Config(flips=SHARE)
    jaxpoison.edges.attack(jax.random.key(0), jaxpoison.datasets.load(data), cfg)


def theirs(data: str) -> None:
    import numpy as np
    import peers
    import torch

    graph, defences = jaxpoison.datasets.load(data), peers.deeprobust_defences()
    # Its PR-BCD needs torch_sparse, and fails to import without it.
    sys.modules["deeprobust.graph.global_attack.prbcd"] = mock.Mock()
    from deeprobust.graph.global_attack import Metattack

    adjacency, x = (
        peers.tensor(it, "dense", "cpu") for it in (graph.adjacency(), graph.features.to_scipy())
    )
    labels, others = torch.tensor(graph.labels).long(), np.r_[graph.idx_val, graph.idx_test]
    with contextlib.redirect_stdout(io.StringIO()):
        model = defences.GCN(x.shape[1], 16, len(graph.classes), with_relu=False, device="cpu")
        model.fit(x, adjacency, labels, graph.idx_train)
        attack, started = Metattack(model, len(x), x.shape, lambda_=0), time.perf_counter()
        attack.attack(
            x, adjacency, labels, graph.idx_train, others, TIMED_FLIPS, ll_constraint=False
        )
    print((time.perf_counter() - started) * int(SHARE * graph.num_edges) / TIMED_FLIPS)


def main(out: Path, data: str = "cora") -> None:
    report = {}
    for name in "ours", "theirs":
        with tempfile.TemporaryDirectory() as cache:
            code = f"import metattack, sys; metattack.{name}(sys.argv[1])"
            printed, report[name] = spawn(["-c", code, data], cache, LIMIT_SECONDS)
        if {"error", "stopped"} & set(report[name]):
            raise RuntimeError(f"{name} did not finish: {report[name]}")
    report["theirs"]["projected_seconds"] = float(printed)
    found = {"data": data, **report, "ratio": float(printed) / report["ours"]["seconds"]}
    out.write_text(json.dumps(found, indent=2) + "\n")
    print(found)


if __name__ == "__main__":
    tyro.cli(main)
