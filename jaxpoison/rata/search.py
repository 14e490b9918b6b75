"""Algorithm 1 for many targets at once: one agent plays, and each keeps its best episode."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison.errors import require
from jaxpoison.kg.neighbourhood import neighbourhoods
from jaxpoison.kg.oracle import Oracle
from jaxpoison.kg.scene import REHEARSAL, SEARCH, Scene, check_victim
from jaxpoison.kg.shortlist import Shortlist, shortlists
from jaxpoison.kg.spending import conclude, target_budgets
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Victim, require_finite
from jaxpoison.progress import progress_bar
from jaxpoison.rata.config import Config
from jaxpoison.rata.environment import Environment, Rules
from jaxpoison.rata.network import Network
from jaxpoison.rata.pools import CRITERIA, pools
from jaxpoison.rata.result import History, Policy, Result
from jaxpoison.seeding import host_rng
from jaxpoison.timing import Stopwatch

MOST_TARGETS_AT_ONCE = 128
# Few targets are each played several times a round, or the agent might never try adding a fact.
FEWEST_EPISODES_AT_ONCE = 8


def search(
    scene: Scene, cfg: Config, policy: Policy | None, stand_in: Victim | None, progress: bool
) -> Result:
    count = len(scene.targets)
    if stand_in is None:
        key = scene.stream(REHEARSAL)
        stand_in = fit(key, scene.kg, cfg.model, scene.victim.training, progress=progress)
    check_victim(stand_in, scene.kg, cfg)
    init_key, play_key = jax.random.split(scene.stream(SEARCH))
    with progress_bar("rata", cfg.episodes * count, progress, unit="episode") as bar:
        bar.set_postfix_str("shortlisting facts")
        budgets = target_budgets(scene)
        lists = shortlists(scene, budgets, CRITERIA)
        envs = _environments(host_rng(init_key), scene, cfg, stand_in, lists, budgets)
        trainer = _trainer(init_key, envs[0], cfg, policy)
        bar.set_postfix_str("")
        with Stopwatch() as watch:
            played = _play(play_key, trainer, envs, cfg, lambda: bar.update(count))
    chosen, gain, returns = (
        column[:, : _round_size(count)].reshape(-1, count, *column.shape[2:]) for column in played
    )
    require_finite(gain)
    best = chosen[gain.argmax(axis=0), np.arange(count)]
    # Adding nothing is always possible, and better than a poison that works the wrong way.
    best[gain.max(axis=0) <= 0] = -1
    facts = [found.facts[places[places >= 0]] for found, places in zip(lists, best, strict=True)]
    history = History(gain, returns, (chosen >= 0).sum(axis=-1))
    return Result(
        **vars(conclude(scene, budgets, facts)),
        expected_gain=gain.max(axis=0, initial=0),
        policy=trainer.params,
        stand_in=stand_in,
        history=history,
        steps=int(history.facts.sum()),
        search_seconds=watch.run_seconds,
    )


def _round_size(targets: int) -> int:
    return targets * math.ceil(FEWEST_EPISODES_AT_ONCE / targets)


def _environments(
    rng: np.random.Generator,
    scene: Scene,
    cfg: Config,
    stand_in: Victim,
    lists: list[Shortlist],
    budgets: np.ndarray,
) -> list[Environment]:
    """Equal blocks of targets, which share one program. The last wraps round to the first."""
    own, oracle = neighbourhoods(rng, scene), Oracle.of(rng, stand_in, scene.kg)
    rules = Rules.of(cfg, scene.victim.slope, len(scene.kg.relations))
    blocks = math.ceil(len(lists) / MOST_TARGETS_AT_ONCE)
    rows = np.resize(np.arange(len(lists)), (blocks, math.ceil(_round_size(len(lists)) / blocks)))
    return [Environment.of(rules, oracle, pools(scene, r, lists, budgets, own)) for r in rows]


def _trainer(key: Array, env: Environment, cfg: Config, policy: Policy | None) -> hdqn.Trainer:
    network = Network(cfg.hidden)
    fresh = network.init(key, env)
    require(
        policy is None or jax.tree.map(np.shape, policy) == jax.tree.map(np.shape, fresh),
        f"policy is not a RATA policy with hidden={cfg.hidden}",
    )
    room = max(cfg.learning.replay_capacity, len(env.unpoisoned) * env.horizon)
    return hdqn.Trainer(env, network, policy or fresh, cfg.learning.replace(replay_capacity=room))


def _play(
    key: Array,
    trainer: hdqn.Trainer,
    envs: list[Environment],
    cfg: Config,
    on_round: Callable[[], Any],
) -> list[np.ndarray]:
    """The chosen facts, gains and returns, as `[episodes, targets, ...]` arrays."""
    starts = np.arange(len(envs[0].unpoisoned))
    played: list[tuple[np.ndarray, ...]] = []
    for epsilons in cfg.learning.epsilons(cfg.episodes, len(starts)):
        for env in envs:
            trainer.problem = env
            batch = trainer.play(jax.random.fold_in(key, len(played)), starts, epsilons)
            played.append((*batch.outcomes, batch.returns))
        on_round()
    return [
        np.reshape(column, (cfg.episodes, -1, *column[0].shape[1:]))
        for column in zip(*played, strict=True)
    ]
