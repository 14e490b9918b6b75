"""The audit itself: the same questions, for a graph or for facts."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array
from tqdm import tqdm

from jaxpoison.audit.bench import RANDOM, Bench, Guard, Reading, Row, Trial
from jaxpoison.audit.config import Config
from jaxpoison.audit.fact_bench import FactBench
from jaxpoison.audit.findings import findings, worst_damage
from jaxpoison.audit.graph_bench import GraphBench
from jaxpoison.audit.result import FILES, Audit
from jaxpoison.detection import detection, surprise
from jaxpoison.effects import Effect
from jaxpoison.errors import require
from jaxpoison.graph.convert import as_graph
from jaxpoison.io import layouts, runs
from jaxpoison.io.provenance import environment
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.storage.checkpoints import Folder
from jaxpoison.storage.fingerprint import fingerprint
from jaxpoison.timing import Stopwatch

NO_DEFENCE = "none"


@single_precision
def run(
    key: Array,
    data: Any,
    cfg: Config = Config(),
    *,
    out: str | os.PathLike[str] | None = None,
    name: str = "your data",
    overwrite: bool = False,
    progress: bool = False,
    inputs: Sequence[Path] = (),
) -> Audit:
    """Audit a graph or a knowledge graph.

    With `out`, the report and its numbers are written there, and the same call resumes a run that
    was stopped. `inputs` are files that must not be replaced.
    """
    require(isinstance(cfg, Config), f"cfg must be an audit.Config, not {type(cfg).__name__}")
    data = data if isinstance(data, KnowledgeGraph) else as_graph(data)
    if out is None:
        return _study(key, data, cfg, name, progress, None)
    inputs = [*inputs, *layouts.files_read(data)]
    identity = fingerprint("audit", key, data, cfg)
    with runs.running(Path(out).expanduser(), identity, FILES, inputs, overwrite) as saved:
        audit = _study(key, data, cfg, name, progress, saved)
        runs.write(saved, audit.writers(), audit.numbers())
    return audit


def _study(key: Array, data: Any, cfg: Config, name: str, shown: bool, saved: Folder) -> Audit:
    with Stopwatch() as watch, progress_bar("audit", 0, shown) as bar:
        bar.set_postfix_str("preparing")
        kind = FactBench if isinstance(data, KnowledgeGraph) else GraphBench
        bench: Bench = kind(key, data, cfg, saved)
        study = _Study(bench, bar)
        tables, worst = study.tables()
        particulars, picture = bench.particulars(study.pool, worst)
        bar.set_postfix_str("")
    tables |= particulars
    terms, drop = bench.terms, worst_damage(tables)["drop"]
    about = {"data": name, "victim": study.main, "seeds": cfg.seeds, **environment(watch)}
    return Audit(findings(terms, study.main, tables), drop, tables, picture, terms, about)


class _Study:
    def __init__(self, bench: Bench, bar: tqdm) -> None:
        self.bench, self._bar, self.main = bench, bar, next(iter(bench.victims))
        self._usual = Trial(bench.terms.attack, bench.budgets[-1])
        self.pool = [self._usual, *(self._at_most(attack) for attack in bench.variants)]

    def tables(self) -> tuple[dict[str, list[Row]], Trial]:
        """Also gives the attack that does most harm where there is no defence."""
        bench, usual = self.bench, self._usual.attack
        curve = [Trial(attack, budget) for attack in (usual, RANDOM) for budget in bench.budgets]
        self._bar.total = len(curve) + len(self.pool) + 5 * len(bench.victims) + 20
        for trial in self._counted("attacking", [*curve, *self.pool[1:]]):
            bench.size(trial)
        # The largest graph comes first, so that the others fit its compiled shapes.
        bench.read(self.main, None, self._usual)
        self._bar.set_postfix_str("tuning the defences")
        guards: list[Guard | None] = [None, *bench.guards()]
        adaptive = [*dict.fromkeys(self._at_most(g.in_loop) for g in guards if g and g.in_loop)]
        self.pool += adaptive
        pairs = [(victim, guard) for victim in bench.victims for guard in guards]
        pairs = [
            (v, guard) for v, guard in pairs if v == self.main or not (guard and guard.is_victim)
        ]
        self._bar.total = self._bar.n + len(adaptive) + len(guards) + len(pairs) + len(self.pool)
        for trial in self._counted("attacking", adaptive):
            bench.size(trial)
        worst = {guard: self._worst(guard) for guard in self._counted("attacking behind", guards)}
        tables = {
            "damage": [self._damage(trial) for trial in dict.fromkeys([*curve, *self.pool])],
            "defences": [self._defence(guard, trial) for guard, trial in worst.items()],
            "matrix": [self._cell(v, g, worst[g]) for v, g in self._counted("training", pairs)],
            "detectors": [
                r for t in self._counted("scanning", self.pool) for r in self._detected(t)
            ],
        }
        return tables, worst[None]

    def _at_most(self, attack: str) -> Trial:
        return Trial(attack, self._usual.budget)

    def _counted(self, doing: str, items: Sequence[Any]) -> Iterator[Any]:
        for item in items:
            parts = item if isinstance(item, tuple) else [item]
            names = (str(getattr(part, "name", part or "no defence")) for part in parts)
            self._bar.set_postfix_str(f"{doing} {' '.join(names)}")
            yield item
            self._bar.update()

    def _both(
        self, victim: str, guard: Guard | None, trial: Trial | None
    ) -> tuple[Reading, Reading]:
        """Losses count from the clean victim with no defence, so they include a defence's cost."""
        after = self.bench.read(victim, guard, trial)
        return self.bench.read(victim, None, None), after

    def _drop(self, victim: str, guard: Guard | None, trial: Trial | None) -> Row:
        before, after = self._both(victim, guard, trial)
        effect = Effect.between(before.attacked, after.attacked)
        row = {"clean": effect.clean, "poisoned": effect.poisoned, "drop": effect.drop}
        row |= dict(zip(("low", "high"), effect.interval, strict=True))
        if before.scores is not None and after.scores is not None:
            row["score_drop"] = float((before.scores - after.scores).mean())
        return row

    def _cost(self, victim: str, guard: Guard | None) -> float:
        before, after = self._both(victim, guard, None)
        return float((before.quality - after.quality).mean())

    def _worst(self, guard: Guard | None) -> Trial:
        return max(self.pool, key=lambda trial: self._drop(self.main, guard, trial)["drop"])

    def _damage(self, trial: Trial) -> Row:
        return trial._asdict() | self.bench.size(trial) | self._drop(self.main, None, trial)

    def _defence(self, guard: Guard | None, worst: Trial) -> Row:
        usual, adapted = (self._drop(self.main, guard, trial) for trial in (self._usual, worst))
        row = {
            "defence": guard.name if guard else NO_DEFENCE,
            "setting": guard.setting if guard else "",
            "clean_cost": self._cost(self.main, guard),
            "usual_drop": usual["drop"],
            "worst_drop": adapted["drop"],
            "worst_attack": worst.attack,
            "adaptive": guard.adaptive if guard else "",
        }
        if "score_drop" in usual:
            row |= {
                "usual_score_drop": usual["score_drop"],
                "worst_score_drop": adapted["score_drop"],
            }
        return row

    def _cell(self, victim: str, guard: Guard | None, trial: Trial) -> Row:
        names = {"victim": victim, "defence": guard.name if guard else NO_DEFENCE}
        drop = self._drop(victim, guard, trial)
        return names | {"attack": trial.attack, "clean_cost": self._cost(victim, guard)} | drop

    def _detected(self, trial: Trial) -> list[Row]:
        scores, is_poison = self.bench.detect(trial)
        scores = scores | {"scan": np.sum(list(surprise(scores).values()), axis=0)}
        found = {name: detection(values, is_poison) for name, values in scores.items()}
        return [
            {"attack": trial.attack, "detector": k, **v._asdict()} for k, v in found.items() if v
        ]
