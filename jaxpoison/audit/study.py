"""The audit itself: the same questions, for a graph or for facts."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array
from tqdm import tqdm

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.audit.backend import RANDOM, AuditBackend, Reading, Row, Trial, TunedDefence
from jaxpoison.audit.config import Config
from jaxpoison.audit.detection import detection, surprise
from jaxpoison.audit.fact_backend import FactBackend
from jaxpoison.audit.findings import findings, worst_damage
from jaxpoison.audit.graph_backend import GraphBackend
from jaxpoison.audit.losses import clear, columns, worse, worse_drop
from jaxpoison.audit.result import FILES, Audit
from jaxpoison.base import beats_guessing, seeds_half_width
from jaxpoison.graph.data.convert import as_graph
from jaxpoison.io import formats, runs
from jaxpoison.io.runs import environment
from jaxpoison.kg.data.graph import KnowledgeGraph

NO_DEFENCE = "none"
# Victims are added, up to this many, while they disagree too much for an interval to say anything.
MOST_SEEDS_UNASKED, WIDEST_POINTS, NOTABLE_POINTS = 9, 15.0, 2.0


@driver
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
    was stopped. `inputs` are files that must not be replaced. Raises `InputError` if the first
    victim is no better than guessing on the clean data.
    """
    require(isinstance(cfg, Config), f"cfg must be an audit.Config, not {type(cfg).__name__}")
    data = data if isinstance(data, KnowledgeGraph) else as_graph(data)
    if out is None:
        return _study(key, data, cfg, name, progress, None)
    inputs = [*inputs, *formats.files_read(data)]
    folder, settings = Path(out).expanduser(), ("audit", key, cfg)
    with runs.running(folder, settings, data, FILES, inputs, overwrite) as saved:
        audit = _study(key, data, cfg, name, progress, saved)
        runs.write(saved, audit.writers(), audit.numbers())
    return audit


def _study(key: Array, data: Any, cfg: Config, name: str, shown: bool, saved: Folder) -> Audit:
    with Stopwatch() as watch, progress_bar("audit", 0, shown) as bar:
        bar.set_postfix_str("preparing")
        kind = FactBackend if isinstance(data, KnowledgeGraph) else GraphBackend
        backend: AuditBackend = kind(key, data, cfg, saved)
        study = _Study(backend, bar)
        tables, worst = study.tables()
        particulars, picture = backend.particulars(study.pool, worst)
        bar.set_postfix_str("")
    tables |= particulars
    terms, drop = backend.terms, worse(worst_damage(tables)).drop
    about = {"data": name, "victim": study.main, "seeds": len(backend.seeds), **environment(watch)}
    return Audit(findings(terms, study.main, tables), drop, tables, picture, terms, about)


class _Study:
    def __init__(self, backend: AuditBackend, bar: tqdm) -> None:
        self.backend, self._bar, self.main = backend, bar, next(iter(backend.victims))
        self._usual = Trial(backend.terms.attack, backend.budgets[-1])
        self.pool = [self._usual, *(self._at_most(attack) for attack in backend.variants)]

    def tables(self) -> tuple[dict[str, list[Row]], Trial]:
        """Also gives the attack that does most harm where there is no defence."""
        backend, usual = self.backend, self._usual.attack
        curve = [Trial(attack, budget) for attack in (usual, RANDOM) for budget in backend.budgets]
        self._bar.total = len(curve) + len(self.pool) + 5 * len(backend.victims) + 20
        # The largest graph comes first, so that the others fit its compiled shapes.
        backend.read(self.main, None, self._at_most(RANDOM))
        if cause := self._guesses(self.main):
            raise InputError(
                f"this model cannot be audited: on the clean data, {self.main} is no better than "
                f"guessing ({cause}), so it has nothing to lose. Check how the data was read, and "
                "how the model trains"
            )
        trials = [*dict.fromkeys([*curve, *self.pool])]
        for trial in self._counted("attacking", trials):
            backend.size(trial)
        while len(backend.seeds) + len(backend.seeds.batches[0]) <= MOST_SEEDS_UNASKED:
            if not self._seeds_disagree(trials):
                break
            backend.seeds.add_batch()
        self._bar.set_postfix_str("trying smaller budgets")
        trials += self._smaller(trials)
        self._bar.set_postfix_str("tuning the defences")
        guards: list[TunedDefence | None] = [None, *backend.guards()]
        adaptive = [*dict.fromkeys(self._at_most(g.in_loop) for g in guards if g and g.in_loop)]
        self.pool += adaptive
        pairs = [(victim, guard) for victim in backend.victims for guard in guards]
        pairs = [
            (v, guard) for v, guard in pairs if v == self.main or not (guard and guard.is_victim)
        ]
        self._bar.total = self._bar.n + len(adaptive) + len(guards) + len(pairs) + len(self.pool)
        for trial in self._counted("attacking", adaptive):
            backend.size(trial)
        worst = {guard: self._worst(guard) for guard in self._counted("attacking behind", guards)}
        tables = {
            "damage": [self._damage(trial) for trial in dict.fromkeys([*trials, *self.pool])],
            "defences": [self._defence(guard, trial) for guard, trial in worst.items()],
            "matrix": [self._cell(v, g, worst[g]) for v, g in self._counted("training", pairs)],
            "detectors": [
                r for t in self._counted("scanning", self.pool) for r in self._detected(t)
            ],
        }
        return tables, worst[None]

    def _guesses(self, victim: str) -> str | None:
        """How the clean victim is no better than guessing, if that is so."""
        for metric, points in self.backend.read(victim, None, None).skill.items():
            if not beats_guessing(points, guess := self.backend.guessing[metric]):
                return f"its {metric} is {points.mean():.1f} of 100, against {np.mean(guess):.1f}"
        return None

    def _seeds_disagree(self, trials: Sequence[Trial]) -> bool:
        found = []
        for trial in trials:
            before, after = (each.test.attacked for each in self._both(self.main, None, trial))
            for pair in zip(before.swapaxes(0, 1), after.swapaxes(0, 1), strict=True):
                found.append(((pair[0] - pair[1]).mean(), seeds_half_width(*pair)))
        drop, half = max(found)
        return half > drop > NOTABLE_POINTS or any(each > WIDEST_POINTS for _, each in found)

    def _smaller(self, trials: Sequence[Trial]) -> list[Trial]:
        """The other attacks at the smaller budgets, up to the first at which any harm is clear."""
        more: list[Trial] = []

        def harms(some: Sequence[Trial]) -> bool:
            return any(clear(self._drop(self.main, None, trial)) for trial in some)

        for budget in self.backend.budgets[:-1]:
            if harms([trial for trial in trials if trial.budget == budget]):
                break
            more += [Trial(attack, budget) for attack in self.backend.variants]
            if harms(more):
                break
        return more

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
        self, victim: str, guard: TunedDefence | None, trial: Trial | None
    ) -> tuple[Reading, Reading]:
        """Losses count from the clean victim with no defence, so they include a defence's cost."""
        after = self.backend.read(victim, guard, trial)
        return self.backend.read(victim, None, None), after

    def _drop(self, victim: str, guard: TunedDefence | None, trial: Trial | None) -> Row:
        before, after = self._both(victim, guard, trial)
        row = columns(before.test.attacked, after.test.attacked)
        if before.scores is not None and after.scores is not None:
            row["score_drop"] = float((before.scores - after.scores).mean())
        return row

    def _cost(self, victim: str, guard: TunedDefence | None) -> float:
        return worse_drop(*(each.test.quality for each in self._both(victim, guard, None)))

    def _on_validation(self, guard: TunedDefence | None) -> Row:
        clean, *attacked = (
            [each.validation for each in self._both(self.main, guard, trial)]
            for trial in (None, *self.pool)
        )
        return {
            "validation_cost": worse_drop(*(each.quality for each in clean)),
            "validation_drop": max(worse_drop(a.attacked, b.attacked) for a, b in attacked),
        }

    def _worst(self, guard: TunedDefence | None) -> Trial:
        return max(self.pool, key=lambda trial: worse(self._drop(self.main, guard, trial)).drop)

    def _damage(self, trial: Trial) -> Row:
        return trial._asdict() | self.backend.size(trial) | self._drop(self.main, None, trial)

    def _defence(self, guard: TunedDefence | None, worst: Trial) -> Row:
        usual, adapted = (self._drop(self.main, guard, trial) for trial in (self._usual, worst))
        row = {
            "defence": guard.name if guard else NO_DEFENCE,
            "setting": guard.setting if guard else "",
            "clean_cost": self._cost(self.main, guard),
            "usual_drop": worse(usual).drop,
            "worst_drop": worse(adapted).drop,
            "worst_attack": worst.attack,
            "adaptive": guard.adaptive if guard else "",
            **self._on_validation(guard),
        }
        if "score_drop" in usual:
            row |= {
                "usual_score_drop": usual["score_drop"],
                "worst_score_drop": adapted["score_drop"],
            }
        return row

    def _cell(self, victim: str, guard: TunedDefence | None, trial: Trial) -> Row:
        names = {"victim": victim, "defence": guard.name if guard else NO_DEFENCE}
        drop = self._drop(victim, guard, trial) | {"beats_guessing": not self._guesses(victim)}
        return names | {"attack": trial.attack, "clean_cost": self._cost(victim, guard)} | drop

    def _detected(self, trial: Trial) -> list[Row]:
        scores, *truth = self.backend.detect(trial)
        scores = scores | {"scan": np.sum(list(surprise(scores).values()), axis=0)}
        found = {name: detection(values, *truth) for name, values in scores.items()}
        return [
            {"attack": trial.attack, "detector": k, **v._asdict()} for k, v in found.items() if v
        ]
