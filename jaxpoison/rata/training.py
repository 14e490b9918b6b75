"""Algorithm 1, for many targets at once: train one agent, and keep each target's best episode."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison.errors import require
from jaxpoison.kg.additions import AttackResult
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.neighbourhood import neighbourhoods
from jaxpoison.kg.oracle import Oracle
from jaxpoison.kg.scene import REHEARSAL, SEARCH, Scene, check_victim
from jaxpoison.kg.shortlist import shortlists
from jaxpoison.kg.spending import conclude, target_budgets
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Victim
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.rata.config import Config
from jaxpoison.rata.environment import Environment, Rules
from jaxpoison.rata.network import Network
from jaxpoison.rata.pools import CRITERIA, pools
from jaxpoison.seeding import host_rng
from jaxpoison.timing import Stopwatch

Policy = dict[str, Any]
MOST_TARGETS_AT_ONCE = 128


@dataclasses.dataclass(frozen=True)
class History:
    """`[episodes, targets]` arrays, in the order of play.

    Attributes:
        gain: how far the oracle's score of the target moved the wanted way.
        returns: the final reward.
        facts: how many facts the episode added.
    """

    gain: np.ndarray
    returns: np.ndarray
    facts: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Result(AttackResult):
    """The poison, with the agent that found it.

    Attributes:
        expected_gain: the oracle's estimate for each target's poison.
        policy: the Q-networks' parameters, which `attack` can use on other targets.
        steps: facts added, over all episodes.
        search_seconds: the time that they took, without compilation.
    """

    expected_gain: np.ndarray
    policy: Policy
    stand_in: Victim
    history: History
    steps: int
    search_seconds: float


@single_precision
def train(
    key: Array,
    kg: KnowledgeGraph,
    cfg: Config = Config(),
    *,
    victim: Victim | None = None,
    stand_in: Victim | None = None,
    progress: bool = False,
) -> Result:
    """Learn to add facts that move the targets within the budget.

    `victim` prices the facts. The oracle refits `stand_in`, the same model from another seed, so
    that the agent is paid only for what outlasts retraining. Each is trained unless given.
    """
    require(isinstance(cfg, Config), f"cfg must be a rata.Config, not {type(cfg).__name__}")
    return _play(Scene.of(key, kg, cfg, victim, progress), cfg, None, stand_in, progress)


@single_precision
def attack(
    key: Array,
    kg: KnowledgeGraph,
    policy: Policy,
    cfg: Config = Config(),
    *,
    victim: Victim | None = None,
    stand_in: Victim | None = None,
    tries: int = 1,
    progress: bool = False,
) -> Result:
    """Attack with a trained `policy` and no learning, keeping each target's best of `tries`.

    The last try is greedy, and any before it explore.
    """
    require(isinstance(cfg, Config), f"cfg must be a rata.Config, not {type(cfg).__name__}")
    frozen = cfg.learning.replace(learning_rate=0.0, epsilon_end=0.0)
    cfg = dataclasses.replace(cfg, episodes=tries, learning=frozen)
    return _play(Scene.of(key, kg, cfg, victim, progress), cfg, policy, stand_in, progress)


def _play(
    scene: Scene, cfg: Config, policy: Policy | None, stand_in: Victim | None, progress: bool
) -> Result:
    kg, count = scene.kg, len(scene.targets)
    if stand_in is None:
        stand_in = fit(
            scene.stream(REHEARSAL), kg, cfg.model, scene.victim.training, progress=progress
        )
    check_victim(stand_in, kg, cfg)
    init_key, play_key = jax.random.split(scene.stream(SEARCH))
    with progress_bar("rata", cfg.episodes * count, progress, unit="episode") as bar:
        bar.set_postfix_str("shortlisting facts")
        budgets, rng = target_budgets(scene), host_rng(init_key)
        lists, own = shortlists(scene, budgets, CRITERIA), neighbourhoods(rng, scene)
        rules = Rules.of(cfg, scene.victim.slope, len(kg.relations))
        oracle = Oracle.of(rng, stand_in, kg)
        # Equal blocks share one compiled program; the last wraps round to the first targets.
        blocks = math.ceil(count / MOST_TARGETS_AT_ONCE)
        rows = np.resize(np.arange(count), (blocks, math.ceil(count / blocks)))
        envs = [Environment.of(rules, oracle, pools(scene, r, lists, budgets, own)) for r in rows]
        trainer = _trainer(init_key, envs[0], cfg, policy)
        bar.set_postfix_str("")
        starts = np.arange(rows.shape[1])
        played: list[tuple[np.ndarray, ...]] = []
        with Stopwatch() as watch:
            for epsilons in cfg.learning.epsilons(cfg.episodes, len(starts)):
                for trainer.problem in envs:
                    batch = trainer.play(
                        jax.random.fold_in(play_key, len(played)), starts, epsilons
                    )
                    played.append((*batch.outcomes, batch.returns))
                bar.update(count)
    chosen, gain, returns = (
        np.reshape(column, (cfg.episodes, rows.size, *column[0].shape[1:]))[:, :count]
        for column in zip(*played, strict=True)
    )
    best = chosen[gain.argmax(axis=0), np.arange(count)]
    # Adding nothing is always possible, and better than a poison that helps the target.
    best[gain.max(axis=0) <= 0] = -1
    result = conclude(
        scene, budgets, [each.facts[p[p >= 0]] for each, p in zip(lists, best, strict=True)]
    )
    history = History(gain, returns, (chosen >= 0).sum(axis=-1))
    return Result(
        **vars(result),
        expected_gain=gain.max(axis=0, initial=0),
        policy=trainer.params,
        stand_in=stand_in,
        history=history,
        steps=int(history.facts.sum()),
        search_seconds=watch.run_seconds,
    )


def _trainer(key: Array, env: Environment, cfg: Config, policy: Policy | None) -> hdqn.Trainer:
    network = Network(cfg.hidden)
    fresh = network.init(key, env)
    require(
        policy is None or jax.tree.map(np.shape, policy) == jax.tree.map(np.shape, fresh),
        f"policy is not a RATA policy with hidden={cfg.hidden}",
    )
    room = max(cfg.learning.replay_capacity, len(env.unpoisoned) * env.horizon)
    return hdqn.Trainer(env, network, policy or fresh, cfg.learning.replace(replay_capacity=room))
