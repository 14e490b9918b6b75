"""The attacks that an audit makes on a graph. One policy is trained, and each then tunes it."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array

from jaxpoison import baselines, nipa
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison.audit.backend import RANDOM, Trial
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import Injection, inject
from jaxpoison.graph.data.graph import Graph, SparseRows
from jaxpoison.graph.defences.suspect_labels import trusted_scores

NIPA, NO_LABELS = "nipa", "nipa-no-labels"
AGAINST_LABELS = "nipa-vs-suspect-labels"
VARIANTS: dict[str, dict[str, Any]] = {
    "nipa-optimised": {"features": "optimised"},
    "nipa-stealth": {"stealth": True},
    NO_LABELS: {"labelled": False, "features": "optimised"},
}
DESCRIPTIONS = {
    RANDOM: "random labels and edges: the control",
    NIPA: "copies of real features, with edges and labels chosen by a learning agent",
    "nipa-optimised": "the same, with the features then optimised",
    "nipa-stealth": "degrees, labels, features and neighbours that look like real ones",
    NO_LABELS: "optimised features and edges, for an attacker that cannot set labels",
}
FIRST_UPDATES, LATER_UPDATES, FEWEST_ROUNDS, MOST_ROUNDS = 1600, 640, 2, 24
FINALISTS = 6


@dataclasses.dataclass(frozen=True, eq=False)
class Attacks:
    key: Array
    graph: Graph
    first: Trial
    model: Any
    episodes: int | None
    checkpoint: Folder
    settings: dict[str, dict[str, Any]] = dataclasses.field(default_factory=lambda: dict(VARIANTS))
    _found: dict[Trial, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def config(self, trial: Trial) -> nipa.Config:
        own = self.settings.get(NO_LABELS if trial.attack == AGAINST_LABELS else trial.attack, {})
        cfg = nipa.Config(ratio=trial.budget, finalists=FINALISTS, model=self.model, **own)
        plain = AttackContext.of(self.key, self.graph, nipa.Config(ratio=trial.budget))
        updates = FIRST_UPDATES if trial == self.first else LATER_UPDATES
        rounds = min(max(updates // plain.budget.edges, FEWEST_ROUNDS), MOST_ROUNDS)
        return dataclasses.replace(cfg, episodes=self.episodes or rounds * plain.batch)

    def poison(self, trial: Trial) -> Injection:
        found = self._outcome(trial)
        data, indices, indptr = found["features"]
        shape = len(indptr) - 1, self.graph.features.shape[1]
        return Injection(SparseRows(data, indices, indptr, shape), found["labels"], found["edges"])

    def _outcome(self, trial: Trial) -> dict[str, Any]:
        if trial not in self._found:
            cfg, policy = self.config(trial), None
            if trial.attack != RANDOM and trial != self.first:
                policy = self._outcome(self.first)["policy"]
                policy = policy | {"heads": policy["heads"][: 2 + cfg.labelled]}
            saved = Checkpoint(self.checkpoint, "poison", self.key, self.graph, trial, cfg, policy)
            self._found[trial] = saved.remember(lambda: self._attack(trial, cfg, policy))
        return self._found[trial]

    def _attack(self, trial: Trial, cfg: nipa.Config, policy: Any) -> dict[str, Any]:
        result: Any
        graph = self.graph
        if trial.attack == AGAINST_LABELS:
            # The filter learns from the validation labels, so those are the training set to attack.
            graph = graph.replace(idx_train=graph.idx_val, idx_val=graph.idx_train)
        if trial.attack == RANDOM:
            result = baselines.random(self.key, graph, cfg)
        else:
            result = nipa.train(self.key, graph, cfg, policy=policy, checkpoint=self.checkpoint)
        rows, labels = result.poison.features, np.asarray(result.poison.labels)
        if trial.attack == AGAINST_LABELS:
            scores = trusted_scores(inject(self.graph, result.poison))[graph.num_nodes :]
            labels = graph.classes[scores.argmax(axis=1)]
        return {
            "features": [rows.data, rows.indices, rows.indptr],
            "labels": labels,
            "edges": result.poison.edges,
            "policy": getattr(result, "policy", None),
        }
