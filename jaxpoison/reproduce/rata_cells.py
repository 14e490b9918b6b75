"""One run of one attack on one set of targets, and the settings that a run can have."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoison import baselines, kg, rata, registry
from jaxpoison._utils.cells import Values
from jaxpoison.kg.attacks.budget import EMPTY_POISON

VICTIMS = 2  # for each seed
QUICK: dict[str, Any] = {"targets": 20, "episodes": 12, "training": kg.Training(epochs=3)}
SETTINGS = {
    "default": rata.Config(),
    "paper": rata.Config.paper(),
    "untrained": rata.Config(learning=rata.Config().learning.replace(learning_rate=0.0)),
    "transferred": rata.Config(),
}


class Cell(NamedTuple):
    data: str
    model: str
    method: str
    percent: float | None = None
    setting: str = "default"
    plausibility: str = "high"
    risk: str = "sum"
    seed: int = 0
    quick: bool = False


def config(cell: Cell) -> rata.Config:
    choices: dict[str, Any] = {k: getattr(cell, k) for k in ("model", "plausibility", "risk")}
    choices["budget"] = None if cell.percent is None else f"{cell.percent}%"
    return dataclasses.replace(SETTINGS[cell.setting], **choices, **(QUICK if cell.quick else {}))


def measure(cell: Cell, graph: kg.KnowledgeGraph, checkpoint: Path) -> Values:
    """The cells of a batch share their clean models, through `checkpoint`."""
    key = jax.random.key(cell.seed)
    entry = registry.get(registry.Attack, cell.method)
    attack = _transferred if cell.setting == "transferred" else entry.load()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", EMPTY_POISON)
        result = attack(key, graph, config(cell), checkpoint=checkpoint)
    found = kg.evaluate(key, graph, result.poison, VICTIMS, checkpoint=checkpoint)
    drops = (found.clean.scores - found.poisoned.scores).mean(axis=0).astype(float)
    return {
        "facts": len(result.poison.facts) / len(drops),
        "spent": result.spent.mean(),
        "clean": {name: effect.clean for name, effect in found.effects.items()},
        "poisoned": {name: effect.poisoned for name, effect in found.effects.items()},
        "drops": drops.round(2).tolist(),
        "loops": np.flatnonzero(np.equal(*result.poison.targets[:, ::2].T)).tolist(),
    }


def batch(cell: Cell) -> tuple:
    return cell.seed, cell.data, cell.model


def _transferred(key: jax.Array, graph: Any, cfg: rata.Config, checkpoint: Path) -> rata.Result:
    """One greedy episode for each target, by a policy from targets that share no entity with it."""
    drawn = baselines.direct_add(key, graph, cfg, checkpoint=checkpoint)
    victim, targets = drawn.victim, drawn.poison.targets
    others = graph.test[~np.isin(graph.test[:, ::2], targets[:, ::2]).any(axis=1)]
    others = others[~graph.in_training(others)]
    elsewhere = dataclasses.replace(
        cfg, targets=others[np.argsort(-victim.score(others))[: len(targets)]]
    )
    trained = rata.train(key, graph, elsewhere, victim=victim, checkpoint=checkpoint)
    return rata.attack(key, graph, trained.policy, cfg, victim=victim, stand_in=trained.stand_in)
