"""The audit itself: the same questions, for a graph or for facts."""

import itertools
import os
import warnings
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
from jaxpoison.audit.backend import RANDOM, AuditBackend, Measurement, Row, Trial, TunedDefence
from jaxpoison.audit.config import Config
from jaxpoison.audit.fact_backend import FactBackend
from jaxpoison.audit.findings import findings, worst_damage
from jaxpoison.audit.graph_backend import GraphBackend
from jaxpoison.audit.losses import clear, columns, worse, worse_drop
from jaxpoison.audit.result import FILES, Audit
from jaxpoison.audit.scanning import detection, surprise
from jaxpoison.base import beats_guessing, seeds_half_width
from jaxpoison.graph.data.convert import as_graph
from jaxpoison.graph.models.base import Model
from jaxpoison.io import formats, runs
from jaxpoison.kg.attacks.budget import EMPTY_POISON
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
    """Set attacks against victims against defences, and say what that means for the model's owner.

    Args:
        key: draws the attacks, the targets and the victims.
        data: a graph or a knowledge graph.
        cfg: the budgets, victims and defences to try.
        out: a folder for `report.html`, `result.json` and the CSV tables. The same call resumes a
            run that was stopped.
        name: what the report calls the data.
        overwrite: replace a run that `out` already holds.
        progress: show a progress bar.
        inputs: files that `out` must not replace.

    Returns:
        An `Audit`. If the first victim is no better than guessing on the clean data, it raises
        `InputError` instead.

    Example:
        >>> cfg = jaxpoison.audit.Config(budgets=[0.03], victims=["gcn"], defences=[], episodes=32)
        >>> jaxpoison.audit.run(key, graph, cfg).worst_drop > 5
        True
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
    with Stopwatch() as watch, progress_bar("audit", 0, shown) as bar, warnings.catch_warnings():
        bar.set_postfix_str("preparing")
        warnings.filterwarnings("ignore", EMPTY_POISON)
        kind = FactBackend if isinstance(data, KnowledgeGraph) else GraphBackend
        backend: AuditBackend = kind(key, data, cfg, saved)
        study = _Study(backend, bar)
        tables, worst = study.tables()
        at_risk, picture = backend.at_risk(study.pool, worst)
        bar.set_postfix_str("")
    tables |= at_risk
    terms, drop = backend.terms, worse(worst_damage(tables)).drop
    about = {"data": name, "victim": study.main, "seeds": backend.seeds, **runs.environment(watch)}
    return Audit(findings(terms, study.main, tables), drop, tables, picture, terms, about)


class _Study:
    def __init__(self, backend: AuditBackend, bar: tqdm) -> None:
        self.backend, self._bar, self.main = backend, bar, backend.main
        self._usual = Trial(backend.terms.attack, backend.budgets[-1])
        self.pool = [self._usual, *(self._at_most(attack) for attack in backend.extras)]

    def tables(self) -> tuple[dict[str, list[Row]], Trial]:
        """Also gives the attack that does most harm where there is no defence."""
        backend, usual = self.backend, self._usual.attack
        curve = [Trial(attack, budget) for attack in (usual, RANDOM) for budget in backend.budgets]
        self._bar.total = len(curve) + len(self.pool) + 5 * len(backend.victims) + 20
        # The largest graph comes first, so that the others fit its compiled shapes.
        backend.measure(self.main, None, self._at_most(RANDOM))
        if cause := self._guesses(self.main):
            raise InputError(
                f"this model cannot be audited: on the clean data, {self.main} is no better than "
                f"guessing ({cause}), so it has nothing to lose. Check how the data was read, and "
                "how the model trains"
            )
        trials = [*dict.fromkeys([*curve, *self.pool])]
        for trial in self._counted("attacking", trials):
            backend.outcome(trial)
        more = backend.cfg.seeds
        while backend.seeds + more <= MOST_SEEDS_UNASKED and self._seeds_disagree(trials):
            backend.seeds += more
        self._bar.set_postfix_str("trying smaller budgets")
        trials += self._smaller(trials)
        self._bar.set_postfix_str("tuning the defences")
        attacks = backend.tuned_defences()
        defences, adaptive = [None, *attacks], [*map(self._at_most, filter(None, attacks.values()))]
        self.pool += adaptive
        # A defence that is a model of its own stands in for the first victim only.
        pairs = [
            (victim, tuned)
            for victim, tuned in itertools.product(backend.victims, defences)
            if victim == self.main or not (tuned and isinstance(tuned.defence, Model))
        ]
        self._bar.total = self._bar.n + len(adaptive) + len(defences) + len(pairs) + len(self.pool)
        for trial in self._counted("attacking", adaptive):
            backend.outcome(trial)
        worst = {tuned: self._worst(tuned) for tuned in self._counted("attacking behind", defences)}
        tables = {
            "damage": self._damage([*dict.fromkeys([*trials, *self.pool])]),
            "defences": [self._defence(tuned, trial) for tuned, trial in worst.items()],
            "matrix": [self._cell(v, g, worst[g]) for v, g in self._counted("training", pairs)],
            "detectors": [*self._detected()],
        }
        return tables, worst[None]

    def _guesses(self, victim: str) -> str | None:
        """How the clean victim is no better than guessing, if that is so."""
        for metric, points in self.backend.measure(victim, None, None).skill.items():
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
            more += [Trial(attack, budget) for attack in self.backend.extras]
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
        self, victim: str, tuned: TunedDefence | None, trial: Trial | None
    ) -> tuple[Measurement, Measurement]:
        """Losses count from the clean victim with no defence, so they include a defence's cost."""
        after = self.backend.measure(victim, tuned, trial)
        return self.backend.measure(victim, None, None), after

    def _drop(self, victim: str, tuned: TunedDefence | None, trial: Trial | None) -> Row:
        before, after = self._both(victim, tuned, trial)
        row = columns(before.test.attacked, after.test.attacked)
        if before.scores is not None and after.scores is not None:
            row["score_drop"] = float((before.scores - after.scores).mean())
        return row

    def _cost(self, victim: str, tuned: TunedDefence | None) -> float:
        return worse_drop(*(each.test.quality for each in self._both(victim, tuned, None)))

    def _on_validation(self, tuned: TunedDefence | None) -> Row:
        clean, *attacked = (
            [each.validation for each in self._both(self.main, tuned, trial)]
            for trial in (None, *self.pool)
        )
        return {
            "validation_cost": worse_drop(*(each.quality for each in clean)),
            "validation_drop": max(worse_drop(a.attacked, b.attacked) for a, b in attacked),
        }

    def _worst(self, tuned: TunedDefence | None) -> Trial:
        return max(self.pool, key=lambda trial: worse(self._drop(self.main, tuned, trial)).drop)

    def _damage(self, trials: Sequence[Trial]) -> list[Row]:
        sizes = [self.backend.outcome(trial)["size"] for trial in trials]
        names = sorted({name for size in sizes for name in size})
        return [
            trial._asdict()
            | {name: np.asarray(size.get(name, 0)).item() for name in names}
            | self._drop(self.main, None, trial)
            for trial, size in zip(trials, sizes, strict=True)
        ]

    def _defence(self, tuned: TunedDefence | None, worst: Trial) -> Row:
        usual, adapted = (self._drop(self.main, tuned, trial) for trial in (self._usual, worst))
        row = {
            "defence": tuned.name if tuned else NO_DEFENCE,
            "setting": tuned.setting if tuned else "",
            "clean_cost": self._cost(self.main, tuned),
            "usual_drop": worse(usual).drop,
            "worst_drop": worse(adapted).drop,
            "worst_attack": worst.attack,
            "adaptive": tuned.adaptation if tuned else "",
            **self._on_validation(tuned),
        }
        if "score_drop" in usual:
            row.update(usual_score_drop=usual["score_drop"], worst_score_drop=adapted["score_drop"])
        return row

    def _cell(self, victim: str, tuned: TunedDefence | None, trial: Trial) -> Row:
        names = {"victim": victim, "defence": tuned.name if tuned else NO_DEFENCE}
        drop = self._drop(victim, tuned, trial) | {"beats_guessing": not self._guesses(victim)}
        return names | {"attack": trial.attack, "clean_cost": self._cost(victim, tuned)} | drop

    def _detected(self) -> Iterator[Row]:
        for trial in self._counted("scanning", self.pool):
            scores, in_role = self.backend.detect(trial)
            pooled = np.sum(list(surprise(scores).values()), axis=0)
            for name, values in (scores | {"scan": pooled}).items():
                if found := detection(values, self.backend.outcome(trial)["touched"], in_role):
                    yield {"attack": trial.attack, "detector": name, **found._asdict()}
