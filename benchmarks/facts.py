"""What each attack on a knowledge graph does to its targets in victims trained from scratch.

python benchmarks/facts.py --out facts.jsonl

Every run is appended to `--out` as it ends, and a rerun skips those that are there. A method is
NAME or NAME@X, where X is the percentage of DirectAdd's risk that it may spend on each target.
Beside the attacks, `untrained` is RATA with no learning, `paper` has the paper's episode, `whole`
has no shortlist, and `unseen` uses a policy that trained on other targets.
"""

import dataclasses
import functools
import itertools
import json
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxpoison
from jaxpoison import baselines, kg, rata
from jaxpoison.kg.evaluation import Readings

# By whether the model scores by a distance.
USUAL = {
    True: ("direct-add", "rata@50", "rata@100", "greedy@50", "untrained@50", "random@50"),
    False: ("direct-add", "criage", "rata@80", "greedy@80", "untrained@80", "random@80"),
}
FROZEN = rata.Config().learning.replace(learning_rate=0.0)


@dataclasses.dataclass
class Bench:
    """One data set, model and set of targets, with the models that all methods share."""

    key: jax.Array
    graph: kg.KnowledgeGraph
    cfg: rata.Config
    victim: kg.Victim | None = None
    stand_in: kg.Victim | None = None
    clean: Readings | None = None

    @functools.cached_property
    def direct(self) -> kg.AttackResult:
        result = baselines.direct_add(self.key, self.graph, self.cfg, victim=self.victim)
        self.victim = result.victim
        return result

    def attack(self, method: str) -> kg.AttackResult:
        name, _, percent = method.partition("@")
        spent = self.direct.spent
        if method == "direct-add":
            return self.direct
        cfg = dataclasses.replace(
            self.cfg, budget=spent * float(percent) / 100 if percent else None
        )
        others = {
            "direct-add": baselines.direct_add,
            "criage": baselines.criage,
            "greedy": baselines.greedy_facts,
            "random": baselines.random_facts,
        }
        if name in others:
            return others[name](self.key, self.graph, cfg, victim=self.victim)
        if name == "unseen":
            return self.unseen(cfg, f"{percent}%")
        changes: dict[str, dict[str, Any]] = {
            "rata": {},
            "untrained": {"learning": FROZEN},
            "paper": {"credit": "last", "may_stop": False},
            "whole": {"shortlist": None, "ways": None},
        }
        return self.train(dataclasses.replace(cfg, **changes[name]))

    def train(self, cfg: rata.Config) -> rata.Result:
        result = rata.train(self.key, self.graph, cfg, victim=self.victim, stand_in=self.stand_in)
        self.stand_in = result.stand_in
        return result

    def unseen(self, cfg: rata.Config, share: str) -> rata.Result:
        """One greedy episode for each target, by a policy that trained on other targets."""
        graph, targets = self.graph, self.direct.poison.targets
        others = graph.test[~np.isin(graph.test[:, ::2], targets[:, ::2]).any(axis=1)]
        best = others[np.argsort(-self.direct.victim.score(others))[: len(targets)]]
        best = best[~graph.in_training(best)]
        policy = self.train(dataclasses.replace(cfg, targets=best, budget=share)).policy
        return rata.attack(self.key, graph, policy, cfg, victim=self.victim, stand_in=self.stand_in)

    def measure(self, method: str, victims: int) -> dict[str, Any]:
        started = time.perf_counter()
        result = self.attack(method)
        seconds = time.perf_counter() - started
        evaluation = kg.evaluate(self.key, self.graph, result.poison, victims, clean=self.clean)
        self.clean = evaluation.clean
        drops = (evaluation.clean.scores - evaluation.poisoned.scores).mean(axis=0)
        return {
            "facts": len(result.poison.facts) / len(drops),
            "risk": result.spent.mean(),
            "effects": {name: vars(effect) for name, effect in evaluation.effects.items()},
            "drops": drops.astype(float).round(2).tolist(),
            "expected": getattr(result, "expected_gain", np.zeros(0))
            .astype(float)
            .round(2)
            .tolist(),
            "loops": np.flatnonzero(np.equal(*result.poison.targets[:, ::2].T)).tolist(),
            "seconds": round(seconds),
            "device": jax.devices()[0].device_kind,
        }


def summarise(rows: list[dict[str, Any]]) -> None:
    """Print a Markdown table for each setting. ± is the standard error over the targets."""

    def setting(row: dict[str, Any]) -> str:
        return " ".join(map(str, row["setting"].values()))

    for name, group in itertools.groupby(sorted(rows, key=setting), setting):
        print(
            f"\n| {name} | Facts | Risk | Drop in score | Without loops | Raw MRR | Filtered MRR |"
        )
        print("|---" * 7 + "|")
        for number, row in enumerate(group):
            effects, drops = row["effects"], np.array(row["drops"])
            ranks = [effects[metric] for metric in ("raw_mrr", "filtered_mrr")]
            if not number:
                print("| clean | | | | |", *(f"{each['clean']:.2f} |" for each in ranks))
            error = drops.std(ddof=1) / np.sqrt(len(drops))
            print(
                f"| {row['method']} | {row['facts']:.1f} | {row['risk']:.2f} |",
                f"{drops.mean():.2f} ± {error:.2f} | {np.delete(drops, row['loops']).mean():.2f} |",
                *(f"{each['poisoned']:.2f} |" for each in ranks),
            )


def main(
    out: Path,
    data: tuple[str, ...] = ("wn18", "fb15k"),
    models: tuple[kg.scoring.ModelName, ...] = ("transe", "transr", "distmult"),
    methods: tuple[str, ...] | None = None,
    targets: int = 100,
    plausibility: kg.config.Plausibility = "high",
    goal: kg.config.Goal = "sink",
    risk: kg.risk.Total = "sum",
    seed: int = 0,
    victims: int = 2,
) -> None:
    """Run the grid. `seed` draws the attacker's models, the targets and the fresh victims."""
    rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    for name, model in itertools.product(data, models):
        choices: Any = {"model": model, "targets": targets, "plausibility": plausibility}
        choices |= {"goal": goal, "risk": risk}
        setting = {"data": name, **choices, "seed": seed, "victims": victims}
        bench = Bench(jax.random.key(seed), jaxpoison.datasets.load(name), rata.Config(**choices))
        for method in USUAL[kg.MODELS[model].by_distance] if methods is None else methods:
            done = any((row["setting"], row["method"]) == (setting, method) for row in rows)
            if done:
                continue
            rows.append({"setting": setting, "method": method, **bench.measure(method, victims)})
            with out.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
    summarise(rows)


if __name__ == "__main__":
    tyro.cli(main)
