"""The audit of a graph of labelled nodes."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.errors import require
from jaxpoison.audit.backend import (
    AuditBackend,
    Measurement,
    Points,
    Row,
    Tables,
    Terms,
    Trial,
    TunedDefence,
)
from jaxpoison.audit.config import Config
from jaxpoison.audit.report import graph_risks
from jaxpoison.audit.report.picture import Picture
from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.attacks.config import AttackConfig
from jaxpoison.graph.attacks.perturbation import perturbed
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.defences import detectors
from jaxpoison.graph.evaluation import chance, hits, majority_rate
from jaxpoison.graph.models.base import Model
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, require_victim, trained_scores

USUAL_BUDGETS = (0.005, 0.01, 0.02)  # around the NIPA paper's smallest ratio
FINALISTS = 6  # fewer than usual, since a user's victim may be slow to train
SKILL = "balanced test accuracy"


class GraphBackend(AuditBackend):
    wing = "graph"

    def __init__(self, key: Array, graph: Graph, cfg: Config, checkpoint: Folder) -> None:
        require(cfg.targets is None, "targets is for facts; a graph's targets are its test nodes")
        super().__init__(key, graph, cfg, checkpoint)
        for victim in self.victims.values():
            require_victim("each victim", victim)
        # A small graph needs a larger share for even one node and one edge.
        least = math.ceil(1e4 / min(graph.num_nodes, 2 * max(graph.num_edges, 1))) / 1e4
        usual = {min(share * max(least / USUAL_BUDGETS[0], 1), 1.0) for share in USUAL_BUDGETS}
        self.budgets = sorted(usual if cfg.budgets is None else {*cfg.budgets})
        for budget in self.budgets:
            # This refuses a bad one before any attack.
            Budget.of(graph, AttackConfig(ratio=budget))
        self._shapes, labels = Shapes(), graph.labels[graph.idx_test]
        self.guessing = {SKILL: 100 * chance(labels)}
        self.terms = Terms(
            attack=self.attack,
            metric="test accuracy",
            quality="test accuracy",
            budget="injected nodes, as a share of the real ones",
            budget_phrase=_phrase,
            suspect="nodes",
            subject=f"a graph of {graph.num_nodes:,} nodes, {graph.num_edges:,} edges and "
            f"{len(graph.classes):,} classes, with {len(graph.idx_train):,} training labels",
            threat_model=self._threat_model(AttackConfig().threat_model),
            attacks=self.descriptions,
            majority_rate=100 * majority_rate(labels),
        )

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray]:
        poisoned, touched = self.poisoned(trial), self.outcome(trial)["touched"]
        trains = poisoned.mask("idx_train")
        return detectors.suspicion(poisoned), np.isin(trains, trains[touched])

    def at_risk(self, trials: Sequence[Trial], worst: Trial) -> tuple[Tables, Picture]:
        graph, right, shifts = self.data, {}, []
        for trial in (None, *trials):
            right[trial] = np.zeros(graph.num_nodes)
            points = self.measure(self.main, None, trial).test.attacked[:, 0]
            right[trial][graph.idx_test] = points.mean(axis=0) / 100
            shift = detectors.label_shift(self.poisoned(trial))
            shifts.append({"attack": trial.attack if trial else "no poison", **shift._asdict()})
        clean, touched = right.pop(None), self.outcome(worst)["touched"]
        tables = {
            "label_shift": shifts,
            "classes": graph_risks.classes(graph, clean, right[worst]),
            "test_nodes": graph_risks.nodes(graph, clean, list(right.values())),
        }
        poisoned, harmed = self.poisoned(worst), (clean > 0.5) & (right[worst] < 0.5)
        return tables, graph_risks.picture(graph, poisoned, touched, harmed, worst.attack)

    def _settings(self, budget: float, is_first: bool) -> dict[str, Any]:
        about = {"ratio": budget, "finalists": FINALISTS, "model": self.victims[self.main]}
        return about | {"episodes": self.cfg.episodes}

    def _record(self, poison: Any) -> dict[str, Any]:
        graph = perturbed(self.data, poison)
        about = {"touched": poison.touched(self.data), "size": poison.size()}
        return about | {"graph": jax.tree.leaves(graph), "width": graph.features.shape[1]}

    def _restore(self, outcome: dict[str, Any]) -> Graph:
        graph = jax.tree.unflatten(jax.tree.structure(self.data), outcome["graph"])
        shape = graph.num_nodes, int(outcome["width"])
        return graph.replace(features=graph.features.replace(shape=shape))

    def _merit(self, tuned: TunedDefence) -> float:
        """Validation accuracy, plain and balanced, with and without the main attack."""
        trials = Trial(self.attack, self.budgets[-1]), None
        return sum(self.measure(self.main, tuned, it).validation.attacked.mean() for it in trials)

    def _measure(self, victim: str, defence: Any, trial: Trial | None, keys: Array) -> Measurement:
        model, graph, data = self.victims[victim], self.data, self.poisoned(trial)
        if defence is not None:
            model = defence if isinstance(defence, Model) else Defended(model, defence)

        def train() -> np.ndarray:
            return data.classes[trained_scores(keys, data, model, self._shapes).argmax(axis=1)]

        found = Checkpoint(self.checkpoint, "predictions", keys, data, model).remember(train)
        test, validation = (
            100 * hits(found[:, nodes], graph.labels[nodes])
            for nodes in (graph.idx_test, graph.idx_val)
        )
        return Measurement(Points(test, test), Points(validation, validation), {SKILL: test[:, 1]})


def _phrase(row: Row) -> str:
    share, count = f"{100 * row['budget']:.3g}%", row["nodes"]
    nodes = f"{count:,} added node{'s' * (count > 1)} ({share} of the graph)"
    return nodes if count else f"{row['edges']:,} added edges (for a budget of {share})"
