"""The audit of a graph of labelled nodes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from jaxpoison import models
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.errors import require
from jaxpoison.audit.backend import Points, Reading, Row, Seeds, Terms, Trial, TunedDefence
from jaxpoison.audit.config import Config, chosen, options_of
from jaxpoison.audit.graph_attacks import DESCRIPTIONS, NIPA, VARIANTS, Attacks
from jaxpoison.audit.graph_guards import BUILT_IN, guard_of
from jaxpoison.audit.report import graph_risks
from jaxpoison.audit.report.picture import Picture
from jaxpoison.graph.attacks.perturbation import inject
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.defences import detectors
from jaxpoison.graph.evaluation import chance, hits, majority_rate
from jaxpoison.graph.models.padding import Shapes
from jaxpoison.graph.models.victim import Defended, require_victim, trained_scores

USUAL_BUDGETS = (0.005, 0.01, 0.02)
VICTIMS = {
    "gcn": models.GCN(),
    "sgc": models.SGC(),
    "sage": models.GraphSAGE(),
    "gat": models.GAT(),
    "appnp": models.APPNP(),
    "mlp": models.MLP(),
}
SKILL = "balanced test accuracy"
THREAT_MODEL = (
    "The attacker knows the edges, the features, and the training and validation labels, but no "
    "test label and no victim's seed.",
    "It adds nodes, with the real nodes' mean number of edges. It changes nothing real.",
    "It labels its nodes and has them trained on, unless the attack says otherwise.",
    "The validation labels are trusted. Defences are tuned on them, and never see a test label.",
)


class GraphBackend:
    def __init__(self, key: Array, graph: Graph, cfg: Config, checkpoint: Folder) -> None:
        require(cfg.targets is None, "targets is for facts; a graph's targets are its test nodes")
        self.graph, self._checkpoint = graph, checkpoint
        self.seeds, self._shapes = Seeds(key, cfg.seeds), Shapes()
        # A small graph needs a larger share for even one node and one edge.
        least = math.ceil(1e4 / min(graph.num_nodes, 2 * max(graph.num_edges, 1))) / 1e4
        usual = [share * max(least / USUAL_BUDGETS[0], 1) for share in USUAL_BUDGETS]
        self.budgets = sorted(
            {min(each, 1.0) for each in usual} if cfg.budgets is None else {*cfg.budgets}
        )
        self.victims = chosen("victims", cfg.victims, VICTIMS)
        for victim in self.victims.values():
            require_victim("each victim", victim)
        self._defences = {
            name: options_of(it(graph) if any(it is f for f in BUILT_IN.values()) else it)
            for name, it in chosen("defences", cfg.defences, BUILT_IN).items()
        }
        self._main, model = next(iter(self.victims.items()))
        self._attacks = Attacks(
            key, graph, Trial(NIPA, self.budgets[0]), model, cfg.episodes, checkpoint
        )
        for budget in self.budgets:
            self._attacks.config(Trial(NIPA, budget))
        self.variants = list(VARIANTS)
        self._descriptions = dict(DESCRIPTIONS)
        self.terms = Terms(
            attack=NIPA,
            metric="test accuracy",
            quality="test accuracy",
            budget="injected nodes, as a share of the real ones",
            budget_phrase=self._phrase,
            suspect="nodes",
            subject=f"a graph of {graph.num_nodes:,} nodes, {graph.num_edges:,} edges and "
            f"{len(graph.classes):,} classes, with {len(graph.idx_train):,} training labels",
            threat_model=THREAT_MODEL,
            attacks=self._descriptions,
            majority_rate=100 * majority_rate(graph.labels[graph.idx_test]),
        )
        self.guessing: dict[str, Any] = {SKILL: 100 * chance(graph.labels[graph.idx_test])}
        self._data = functools.cache(self._poisoned)
        self._batch = functools.cache(self._train)

    def guards(self) -> list[TunedDefence]:
        guards, trial = [], Trial(NIPA, self.budgets[-1])
        for name, options in self._defences.items():
            pairs = [guard_of(name, each) for each in options]
            guard, pruning = max(pairs, key=lambda pair: self._validation(pair[0], trial))
            if guard.in_loop and pruning:
                self._attacks.settings[guard.in_loop] = {"evade": pruning}
            if guard.in_loop:
                self._descriptions[guard.in_loop] = f"nipa, knowing of the {name} defence"
            guards.append(guard)
        return guards

    def size(self, trial: Trial) -> Row:
        poison = self._attacks.poison(trial)
        return {"nodes": len(poison.labels), "edges": len(poison.edges)}

    def read(self, victim: str, guard: TunedDefence | None, trial: Trial | None) -> Reading:
        found, labels = self._predictions(victim, guard, trial), self.graph.labels
        test, validation = (
            100 * hits(found[:, nodes], labels[nodes])
            for nodes in (self.graph.idx_test, self.graph.idx_val)
        )
        return Reading(Points(test, test), Points(validation, validation), {SKILL: test[:, 1]})

    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        poisoned = self._data(trial)
        is_poison = np.arange(poisoned.num_nodes) >= self.graph.num_nodes
        trains = poisoned.mask("idx_train")
        return detectors.suspicion(poisoned), is_poison, trains == trains[-1]

    def particulars(
        self, trials: Sequence[Trial], worst: Trial
    ) -> tuple[dict[str, list[Row]], Picture]:
        hits = {
            trial: (self._predictions(self._main, None, trial) == self.graph.labels[None]).mean(0)
            for trial in (None, *trials)
        }
        shifts = [
            {
                "attack": trial.attack if trial else "no poison",
                **detectors.label_shift(self._data(trial))._asdict(),
            }
            for trial in hits
        ]
        clean, poisoned = hits.pop(None), self._data(worst)
        tables = {
            "label_shift": shifts,
            "classes": graph_risks.classes(self.graph, clean, hits[worst]),
            "test_nodes": graph_risks.nodes(self.graph, clean, list(hits.values())),
        }
        return tables, graph_risks.picture(self.graph, poisoned, clean, hits[worst], worst.attack)

    def _phrase(self, budget: float) -> str:
        count = self.size(Trial(NIPA, budget))["nodes"]
        return f"{count:,} added node{'s' * (count > 1)} ({100 * budget:.3g}% of the graph)"

    def _poisoned(self, trial: Trial | None) -> Graph:
        return inject(self.graph, self._attacks.poison(trial)) if trial else self.graph

    def _validation(self, guard: TunedDefence, trial: Trial) -> float:
        readings = (self.read(self._main, guard, it) for it in (trial, None))
        return sum(each.validation.attacked.mean() for each in readings)

    def _predictions(
        self, name: str, guard: TunedDefence | None, trial: Trial | None
    ) -> np.ndarray:
        """`[seeds, real nodes]` labels, from fresh victims."""
        batches = range(len(self.seeds.batches))
        return np.concatenate([self._batch(name, guard, trial, number) for number in batches])

    def _train(
        self, name: str, guard: TunedDefence | None, trial: Trial | None, batch: int
    ) -> np.ndarray:
        victim: Any = self.victims[name]
        if guard:
            victim = guard.defence if guard.is_victim else Defended(victim, guard.defence)
        data, keys = self._data(trial), self.seeds.batches[batch]

        def train() -> np.ndarray:
            scores = trained_scores(keys, data, victim, self._shapes)
            return data.classes[scores.argmax(axis=1)[:, : self.graph.num_nodes]]

        return Checkpoint(self._checkpoint, "predictions", keys, data, victim).remember(train)
