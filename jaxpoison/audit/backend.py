"""What the audit needs from either kind of data: poisons and trained victims, made on demand."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxpoison import registry
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.seeding import victim_keys
from jaxpoison.audit.config import Config, chosen_defences, chosen_victims
from jaxpoison.audit.report.picture import Picture
from jaxpoison.base import ThreatModel
from jaxpoison.graph.models import gcn

Row = dict[str, Any]
Tables = dict[str, list[Row]]
NOT_ADAPTED = "None was made; it faced only the other attacks."
RANDOM = "random"  # the control's name in every table


class Trial(NamedTuple):
    """One attack at one budget."""

    attack: str
    budget: float


@dataclasses.dataclass(frozen=True, eq=False)
class TunedDefence:
    """A defence with its setting chosen."""

    name: str
    defence: Any

    @property
    def adaptation(self) -> str:
        return getattr(self.defence, "adaptation", NOT_ADAPTED)

    @property
    def setting(self) -> str:
        if not dataclasses.is_dataclass(self.defence):
            return self.name
        names = [field.name for field in dataclasses.fields(self.defence)]
        values = {k: getattr(self.defence, k, None) for k in names if not hasattr(gcn.Config, k)}
        own = (f"{name}={value!s}" for name, value in values.items() if np.isscalar(value))
        return f"{type(self.defence).__name__}({', '.join(own)})"


class Points(NamedTuple):
    """`[seeds, metrics, items]` values out of 100, higher for a better model."""

    attacked: np.ndarray  # what the attack aims to lower
    quality: np.ndarray  # what a defence must not cost


class Measurement(NamedTuple):
    """Of victims trained from scratch on one version of the data."""

    test: Points
    validation: Points  # all that a choice among defences may see
    skill: dict[str, np.ndarray]  # `[seeds, items]` points, by the names of `guessing`
    scores: np.ndarray | None = None  # the targets' own, for facts


class Terms(NamedTuple):
    """How the report speaks of this kind of data."""

    attack: str
    metric: str
    quality: str
    budget: str
    budget_phrase: Callable[[Row], str]
    suspect: str
    subject: str
    threat_model: ThreatModel
    attacks: Mapping[str, str]
    majority_rate: float | None = None
    caveat: str = ""


class _Method(NamedTuple):
    entry: registry.Attack
    settings: Mapping[str, Any]
    defence: Any = None  # whose adaptive attack this is


class AuditBackend(abc.ABC):
    """Runs the registry's attacks and trains victims, and remembers what it found.

    The main attack trains one policy at the smallest budget. Its other runs fine-tune that one.
    """

    wing: ClassVar[registry.Wing]
    terms: Terms
    budgets: list[float]
    guessing: dict[str, Any]  # the points of a model that knows nothing, by metric

    def __init__(self, key: Array, data: Any, cfg: Config, checkpoint: Folder) -> None:
        self.key, self.data, self.cfg, self.checkpoint = key, data, cfg, checkpoint
        self.victims = chosen_victims(cfg.victims, self.wing)
        self.main, self.seeds = next(iter(self.victims)), cfg.seeds
        self._options = chosen_defences(cfg.defences, self.wing, data)
        self._methods: dict[str, _Method] = {}
        self.descriptions: dict[str, str] = {}
        entries = [it for it in registry.entries(registry.Attack, self.wing).values() if it.audit]
        for entry in entries:
            own = RANDOM if entry.audit == "control" else entry.name
            variants: Any = {own: (entry.description, {}), **entry.variants}
            for name, (description, settings) in variants.items():
                self._methods[name] = _Method(entry, {**entry.settings, **settings})
                self.descriptions[name] = description
        self.attack = next(entry.name for entry in entries if entry.audit == "main")
        self.extras = [name for name in self._methods if name not in (self.attack, RANDOM)]
        self._changes = [change for entry in entries for change in entry.changes]
        self.outcome = functools.cache(self._outcome)
        self.poisoned = functools.cache(self._poisoned)
        self._usual = functools.cache(self._search)
        self._batch = functools.cache(self._measure_batch)

    def tuned_defences(self) -> dict[TunedDefence, str | None]:
        """Each at its best setting on validation data, with the name of its adaptive attack."""
        found: dict[TunedDefence, str | None] = {}
        for name, options in self._options.items():
            tried = [TunedDefence(name, each) for each in options]
            best = max(tried, key=self._merit) if len(tried) > 1 else tried[0]
            found[best] = None
            if hasattr(best.defence, "adaptive_attack"):
                found[best] = attack = f"{self.attack}-vs-{name}"
                self._methods[attack] = self._methods[self.attack]._replace(defence=best.defence)
                self.descriptions[attack] = f"{self.attack}, adapted to the {name} defence"
        return found

    def measure(self, victim: str, tuned: TunedDefence | None, trial: Trial | None) -> Measurement:
        # In batches of one size, so that more seeds compile nothing.
        batches = (
            self._batch(victim, tuned, trial, n) for n in range(0, self.seeds, self.cfg.seeds)
        )
        return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)

    def _threat_model(self, usual: ThreatModel) -> ThreatModel:
        changes = tuple(dict.fromkeys([*usual.changes, *self._changes]))
        return dataclasses.replace(usual, changes=changes, budget="set for each attack, as below")

    def _measure_batch(
        self, victim: str, tuned: TunedDefence | None, trial: Trial | None, first: int
    ) -> Measurement:
        keys = victim_keys(self.key, first + self.cfg.seeds)[first:]
        return self._measure(victim, tuned.defence if tuned else None, trial, keys)

    def _poisoned(self, trial: Trial | None) -> Any:
        return self._restore(self.outcome(trial)) if trial else self.data

    def _outcome(self, trial: Trial) -> dict[str, Any]:
        """The poison as plain arrays, which a checkpoint can hold."""
        method = self._methods[trial.attack]

        def search(data: Any = None, **settings: Any) -> Any:
            if data is None and not settings:
                return self._usual(Trial(self.attack, trial.budget))
            return self._search(trial, data, **settings)

        def attack() -> dict[str, Any]:
            if method.defence is not None:
                return self._record(method.defence.adaptive_attack(search, self.data))
            result = self._usual(trial)
            return self._record(result.poison) | {"policy": getattr(result, "policy", None)}

        options = self._attack_options(trial)
        inputs = method.entry.load(), method.defence, self._config(trial, {}), options.get("policy")
        saved = Checkpoint(self.checkpoint, "poison", self.key, self.data, trial, *inputs)
        return saved.remember(attack)

    def _search(self, trial: Trial, data: Any = None, **settings: Any) -> Any:
        entry, cfg = self._methods[trial.attack].entry, self._config(trial, settings)
        options = self._attack_options(trial)
        return entry.load()(self.key, data or self.data, cfg, checkpoint=self.checkpoint, **options)

    def _attack_options(self, trial: Trial) -> dict[str, Any]:
        """Further arguments of the attack's call."""
        return {}

    def _config(self, trial: Trial, settings: Mapping[str, Any]) -> Any:
        method = self._methods[trial.attack]
        usual = self._settings(trial.budget, trial == Trial(self.attack, self.budgets[0]))
        return method.entry.configured({**usual, **method.settings, **settings})

    @abc.abstractmethod
    def detect(self, trial: Trial) -> tuple[dict[str, np.ndarray], np.ndarray | bool]:
        """Each detector's scores, and which items have the poison's role in training."""

    @abc.abstractmethod
    def at_risk(self, trials: Sequence[Trial], worst: Trial) -> tuple[Tables, Picture]:
        """Tables of what is most at risk, and a view of the worst poison."""

    @abc.abstractmethod
    def _settings(self, budget: float, is_first: bool) -> dict[str, Any]:
        """The config fields of every attack at this budget."""

    @abc.abstractmethod
    def _record(self, poison: Any) -> dict[str, Any]:
        """With `touched`, `size`, and what `_restore` needs."""

    @abc.abstractmethod
    def _restore(self, outcome: dict[str, Any]) -> Any: ...

    @abc.abstractmethod
    def _merit(self, tuned: TunedDefence) -> Any: ...

    @abc.abstractmethod
    def _measure(
        self, victim: str, defence: Any, trial: Trial | None, keys: Array
    ) -> Measurement: ...
