"""Settings for training the models that evaluate a poison."""

import dataclasses
import functools
import shutil
import threading
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Checkpoint, Folder, remember_each
from jaxpoison._utils.errors import require
from jaxpoison._utils.hosts import is_leader
from jaxpoison._utils.seeding import host_seed
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.custom import ModelChoice
from jaxpoison.kg.models.ranking import rank, rank_by
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Training, require_finite

Score = Callable[[np.ndarray], Any]
Callback = Callable[[KnowledgeGraph, int], Score]
Defence = Callable[[KnowledgeGraph], KnowledgeGraph]
Query = tuple[KnowledgeGraph, np.ndarray]  # the facts to filter by, and those to rank


@dataclasses.dataclass(frozen=True)
class VictimSpec:
    model: ModelChoice
    training: Training
    callback: Callback | None
    defence: Defence | None

    def seen(self, kg: KnowledgeGraph) -> KnowledgeGraph:
        """What the victim trains on. It holds no test fact."""
        blind = dataclasses.replace(kg, test=kg.test[:0], source=None)
        if self.defence is None:
            return blind
        # Sorted, or the poison would stand out as the last rows.
        kept = self.defence(blind.with_training(kg.train[np.argsort(kg.codes(kg.train))]))
        require(
            isinstance(kept, KnowledgeGraph) and kept.names_digest == kg.names_digest,
            "a defence must return a KnowledgeGraph of the same names, as kg.with_training does",
        )
        return kept

    def read_each(
        self,
        keys: Array,
        kg: KnowledgeGraph,
        queries: Sequence[Query],
        checkpoint: Folder,
        on_victim: Callable[[], Any] = lambda: None,
        seen: Callable[[], KnowledgeGraph] | None = None,
    ) -> list[np.ndarray]:
        """For each query in turn: fresh victims' scores, raw ranks and filtered ranks.

        They train on `self.seen(kg)`, which `seen` may have a quicker way to make.
        """
        defended, lock = functools.cache(seen or (lambda: self.seen(kg))), threading.Lock()
        saves = [Checkpoint(checkpoint, "readings", key, self, kg, queries) for key in keys]
        folders = [saved.path and saved.path.with_suffix("") for saved in saves]

        def read(key: Array, folder: Folder) -> list[np.ndarray]:
            with lock:
                data = defended()
            if self.callback is None:
                victim = fit(key, data, self.model, self.training, checkpoint=folder)
                score: Score = victim.score
                ranked = functools.partial(rank, victim)
            else:
                ranked = functools.partial(rank_by, score := self.called(key, data))
            found = []
            for known, facts in queries:
                ranks = ranked(known, facts)
                found += [score(facts), ranks.raw, ranks.filtered]
            return found

        reads = (functools.partial(read, *each) for each in zip(keys, folders, strict=True))
        jobs = list(zip(saves, reads, strict=True))
        # A callback may seed a global generator, so it never runs beside itself.
        made = starmap(Checkpoint.remember, jobs) if self.callback else remember_each(jobs)
        rows = []
        for row, folder in zip(made, folders, strict=True):
            rows.append(row)
            # The victim's own checkpoint is large, and of no use once it has been read.
            if folder and is_leader():
                shutil.rmtree(folder, ignore_errors=True)
            on_victim()
        return [*map(np.stack, zip(*rows, strict=True))]

    def called(self, key: Array, seen: KnowledgeGraph) -> Score:
        """The scoring function that the callback trains."""
        trained = self.callback and self.callback(seen, host_seed(key))
        require(callable(trained), "victim must return a function from [n, 3] ids to scores")
        return functools.partial(_checked_scores, trained)


def _checked_scores(score: Any, facts: np.ndarray) -> np.ndarray:
    values = score(facts.astype(np.int64))
    values = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, np.float32)
    require(
        values.size == len(facts),
        f"the victim must give one score for each of {len(facts)} facts, not {list(values.shape)}",
    )
    require_finite(values)
    return values.ravel()
