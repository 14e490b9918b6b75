"""The attacks that an audit makes on a graph. One policy is trained, and each then tunes it."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jax import Array

from jaxpoison import baselines, nipa
from jaxpoison.audit.bench import RANDOM, Trial
from jaxpoison.graph.arena import Setup
from jaxpoison.graph.data import Graph, SparseRows
from jaxpoison.graph.injection import Injection
from jaxpoison.storage.checkpoints import Checkpoint, Folder

NIPA = "nipa"
VARIANTS: dict[str, dict[str, Any]] = {
    "nipa-optimised": {"features": "optimised"},
    "nipa-stealth": {"stealth": True},
    "nipa-no-labels": {"labelled": False, "features": "optimised"},
}
DESCRIPTIONS = {
    RANDOM: "random labels and edges: the control",
    NIPA: "copies of real features, with edges and labels chosen by a learning agent",
    "nipa-optimised": "the same, with the features then optimised",
    "nipa-stealth": "degrees, labels, features and neighbours that look like real ones",
    "nipa-no-labels": "optimised features and edges, for an attacker that cannot set labels",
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

    @functools.cached_property
    def _found(self) -> dict[Trial, dict[str, Any]]:
        return {}

    def config(self, trial: Trial) -> nipa.Config:
        own = self.settings.get(trial.attack, {})
        cfg = nipa.Config(ratio=trial.budget, finalists=FINALISTS, model=self.model, **own)
        plain = Setup.of(self.key, self.graph, nipa.Config(ratio=trial.budget))
        updates = FIRST_UPDATES if trial == self.first else LATER_UPDATES
        rounds = min(max(updates // plain.budget.edges, FEWEST_ROUNDS), MOST_ROUNDS)
        return dataclasses.replace(
            cfg, episodes=self.episodes or rounds * plain.batch, batch=plain.batch
        )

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
        if trial.attack == RANDOM:
            result = baselines.random(self.key, self.graph, cfg)
        else:
            result = nipa.train(
                self.key, self.graph, cfg, policy=policy, checkpoint=self.checkpoint
            )
        rows = result.poison.features
        return {
            "features": [rows.data, rows.indices, rows.indptr],
            "labels": np.asarray(result.poison.labels),
            "edges": result.poison.edges,
            "policy": getattr(result, "policy", None),
        }
