"""Algorithm 1 for many targets at once: one agent plays, and each keeps its best episode."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison.hdqn.policies import Policy, require_fit, require_kind
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.neighbourhood import neighbourhoods
from jaxpoison.kg.oracle import Oracle
from jaxpoison.kg.scene import REHEARSAL, SEARCH, Scene, check_victim
from jaxpoison.kg.shortlist import Shortlist, shortlists
from jaxpoison.kg.spending import conclude, target_budgets
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Victim, require_finite
from jaxpoison.parallel.devices import whole
from jaxpoison.progress import progress_bar
from jaxpoison.rata.config import Config
from jaxpoison.rata.environment import Environment, Rules
from jaxpoison.rata.footprint import MOST_TARGETS_AT_ONCE, search_needs
from jaxpoison.rata.network import Network
from jaxpoison.rata.pools import CRITERIA, pools
from jaxpoison.rata.result import History, Result
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Checkpoint, Folder

# Few targets are each played several times a round, or the agent might never try adding a fact.
FEWEST_EPISODES_AT_ONCE = 8


def search(
    key: Array,
    kg: KnowledgeGraph,
    cfg: Config,
    policy: Policy | None,
    models: tuple[Victim | None, Victim | None],
    progress: bool,
    checkpoint: Folder,
) -> Result:
    """`models` are the victim and its stand-in, where they are already trained."""
    if policy is not None:
        require_kind(policy, "RATA", {"state", "heads"}, cfg.hidden)
    (victim, stand_in), needs = models, functools.partial(search_needs, kg, cfg)
    scene = Scene.of(key, kg, cfg, victim, progress, checkpoint, needs)
    count, recipe = len(scene.targets), (kg, cfg.model, scene.victim.training)
    if stand_in is None:
        stand_in = fit(scene.stream(REHEARSAL), *recipe, progress=progress, checkpoint=checkpoint)
    check_victim(stand_in, scene.kg, cfg)
    init_key, play_key = jax.random.split(scene.stream(SEARCH))
    with progress_bar("rata", cfg.episodes * count, progress, unit="episode") as bar:
        bar.set_postfix_str("shortlisting facts")
        budgets = target_budgets(scene)
        lists = shortlists(scene, budgets, CRITERIA)
        envs = _environments(host_rng(init_key), scene, cfg, stand_in, lists, budgets)
        saved = Checkpoint(checkpoint, "rata", scene, stand_in, policy)
        trainer = _trainer(init_key, envs[0], cfg, policy, saved)
        bar.set_postfix_str("")
        with saved:
            played = _play(play_key, trainer, envs, cfg, lambda: bar.update(count))
    chosen, gain, returns = (
        column[:, : _round_size(count)].reshape(-1, count, *column.shape[2:]) for column in played
    )
    require_finite(gain)
    # A user's reward says what is wanted, so the gain must not overrule it.
    merit = returns if cfg.reward else gain
    winners, helps = (merit.argmax(axis=0), np.arange(count)), merit.max(axis=0) > 0
    # Adding nothing is always possible, and better than a poison that works the wrong way.
    best = np.where(helps[:, None], chosen[winners], -1)
    facts = [found.facts[places[places >= 0]] for found, places in zip(lists, best, strict=True)]
    history = History(gain, returns, (chosen >= 0).sum(axis=-1))
    return Result(
        **vars(conclude(scene, budgets, facts)),
        expected_gain=np.where(helps, gain[winners], 0),
        policy=trainer.params,
        stand_in=stand_in,
        history=history,
        steps=int(history.facts.sum()),
        search_seconds=saved.run_seconds,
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
    return [
        whole(Environment.of(rules, oracle, pools(scene, r, lists, budgets, own))) for r in rows
    ]


def _trainer(
    key: Array, env: Environment, cfg: Config, policy: Policy | None, saved: Checkpoint
) -> hdqn.Trainer:
    network = Network(cfg.hidden)
    fresh = network.init(key, env)
    if policy is not None:
        require_fit(policy, fresh, "use the settings that it was trained with")
    room = max(cfg.learning.replay_capacity, len(env.unpoisoned) * env.horizon)
    learning = cfg.learning.replace(replay_capacity=room)
    return hdqn.Trainer(env, network, policy or fresh, learning, saved)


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
            last = len(played) + 1 == cfg.episodes * len(envs)
            batch = trainer.play(jax.random.fold_in(key, len(played)), starts, epsilons, last=last)
            played.append((*batch.outcomes, batch.returns))
        on_round()
    return [
        np.reshape(column, (cfg.episodes, -1, *column[0].shape[1:]))
        for column in zip(*played, strict=True)
    ]
