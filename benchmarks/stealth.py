"""Default, optimised and stealthy NIPA: their damage with and without a defence, and their AUCs.

python benchmarks/stealth.py --out stealth.jsonl

Every run is appended to `--out` as it ends, and a rerun skips those that are there.
"""

import dataclasses
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import baselines, defences, nipa, registry
from jaxpoison._utils.seeding import victim_keys
from jaxpoison.audit.scanning import detection
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import Plan
from jaxpoison.graph.attacks.selection import Judges, with_features
from jaxpoison.graph.defences import detectors
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import trained_scores

STEALTH_RATIO = 0.05


def poisons(key: jax.Array, graph: jaxpoison.Graph, ratio: float) -> Iterator[tuple[str, Any]]:
    cfg = nipa.Config(ratio=ratio, batch=8)
    result = nipa.train(key, graph, cfg)
    yield "nipa", result.poison
    # What features="optimised" gives, without repeating the search that it shares with the default.
    context = AttackContext.of(key, graph, dataclasses.replace(cfg, features="optimised"))
    plan = Plan(
        result.poison.edges.astype("i"), np.searchsorted(graph.classes, result.poison.labels)
    )
    judges = Judges(context)
    judges.judge([(plan, result.poison, context.problem().smoothing)])
    yield "optimised", with_features(context, judges.best).poison
    yield "random", baselines.random(key, graph, cfg).poison
    if ratio == STEALTH_RATIO:
        stealthy = dataclasses.replace(cfg, stealth=True)
        yield "stealth", nipa.train(key, graph, stealthy).poison
        yield "stealth-random", baselines.random(key, graph, stealthy).poison


def measure(name: str, ratio: float, seed: int) -> Iterator[dict[str, Any]]:
    graph, key, shapes = jaxpoison.datasets.load(name, seed), jax.random.key(seed), Shapes()

    def accuracy(data: jaxpoison.Graph, defence: Any, nodes: np.ndarray) -> float:
        victim = jaxpoison.gcn.Config()
        victim = jaxpoison.Defended(victim, defence) if defence else victim
        scores = trained_scores(victim_keys(key, 5), data, victim, shapes)
        return 100 * (data.classes[scores.argmax(axis=1)[:, nodes]] == graph.labels[nodes]).mean()

    guards: dict[str, Any] = {"none": None}
    for method, poison in itertools.chain(poisons(key, graph, ratio), [("clean", None)]):
        data = jaxpoison.inject(graph, poison) if poison else graph
        if method == "nipa" and ratio == STEALTH_RATIO:
            guards["jaccard 0.01"] = defences.Pruning("jaccard", 0.01)
            for kind in ("jaccard", "suspect-labels"):
                guards[kind] = max(
                    registry.get(registry.Defence, kind).load()(graph),
                    key=lambda it, data=data: sum(
                        accuracy(g, it, graph.idx_val) for g in (data, graph)
                    ),
                )
        row = {k: round(accuracy(data, guard, graph.idx_test), 2) for k, guard in guards.items()}
        if poison and ratio == STEALTH_RATIO:
            for detector, scores in detectors.suspicion(data).items():
                row[f"auc {detector}"] = round(detection(scores, data.mask("idx_injected")).auc, 3)
        about = {"data": name, "ratio": ratio, "seed": seed, "method": method}
        yield about | {"device": jax.devices()[0].device_kind, "figures": row}


def main(
    out: Path,
    data: tuple[str, ...] = ("cora_ml", "citeseer"),
    ratios: tuple[float, ...] = (0.05, 0.01, 0.02, 0.1),
    seeds: tuple[int, ...] = (0, 1, 2),
) -> None:
    """Each seed draws a split, the attacks and five victims. Prints mean accuracies and AUCs."""
    rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    done = {(row["data"], row["ratio"], row["seed"]) for row in rows}
    for run in itertools.product(data, ratios, seeds):
        if run not in done:
            rows += (new := list(measure(*run)))
            with out.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in new)
    cells = defaultdict(list)
    for row in rows:
        cells[row["data"], row["ratio"], row["method"]].append(row["figures"])
    for cell, runs in sorted(cells.items()):
        means = {name: round(float(np.mean([run[name] for run in runs])), 2) for name in runs[0]}
        print(*cell, f"({len(runs)})", means)


if __name__ == "__main__":
    tyro.cli(main)
