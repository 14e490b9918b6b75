"""Algorithm 1 of the RATA paper, for many targets at once: train a policy, or reuse one."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.sharding import replicate
from jaxpoison.hdqn.network import Policy, chosen_network, first_policy, require_kind
from jaxpoison.kg import AttackContext, AttackResult, KnowledgeGraph, Victim
from jaxpoison.kg.attacks.budget import conclude
from jaxpoison.kg.attacks.context import SEARCH
from jaxpoison.kg.attacks.shortlist import pool_size
from jaxpoison.kg.models.victim import require_finite
from jaxpoison.rata.config import Config, require_config
from jaxpoison.rata.environment import Environment, environment_of
from jaxpoison.rata.network import Network
from jaxpoison.rata.pools import Candidates, second_model

# Few targets are each played several times a round, or the agent might never try adding a fact.
FEWEST_EPISODES_AT_ONCE = 8
MOST_TARGETS_AT_ONCE = 128  # bounds memory; like the one above, it is set by hand
FEATURES = 16  # numbers for each candidate


@dataclasses.dataclass(frozen=True)
class History:
    """`[episodes, targets]` arrays, in the order of play.

    Attributes:
        gain: how far the oracle's score of the target moved towards the goal.
        returns: the final reward.
        facts: how many facts the episode added.
    """

    gain: np.ndarray
    returns: np.ndarray
    facts: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Result(AttackResult):
    """All the fields of `kg.AttackResult`, and the agent that found the poison.

    Attributes:
        expected_gain: the oracle's estimate for each target's poison.
        policy: the Q-networks' parameters, which `attack` can use on other targets.
        stand_in: the second clean model, which the oracle refitted.
        history: the gain, return and length of each episode.
        steps: facts added, over all episodes.
        search_seconds: the time that they took, without compilation.
    """

    expected_gain: np.ndarray
    policy: Policy
    stand_in: Victim
    history: History
    steps: int
    search_seconds: float


@driver
def train(
    key: Array,
    kg: KnowledgeGraph,
    cfg: Config = Config(),
    *,
    victim: Victim | None = None,
    stand_in: Victim | None = None,
    policy: Policy | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Learn to add facts that move the targets' scores, within a budget of risk.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        kg: the clean knowledge graph.
        cfg: the victim, targets and budget, and the agent's settings.
        victim: the clean model that prices the facts. It is trained unless given.
        stand_in: the same model from another seed, which the oracle refits, so that the agent is
            paid only for effects that survive retraining. It is trained unless given.
        policy: a trained policy to go on learning from.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        A `poison` of each target's best episode, the trained `policy`, and both clean models.

    Example:
        >>> cfg = jaxpoison.rata.Config(
        ...     targets=12, episodes=4, most_facts=10, shortlist=64, budget=1.5
        ... )
        >>> result = jaxpoison.rata.train(key, kg, cfg)
        >>> bool((result.spent <= 1.5).all())
        True
    """
    require_config(cfg)
    if policy is not None and cfg.network is None:
        require_kind(policy, "RATA", {"state", "heads"}, cfg.hidden)
    needs = functools.partial(_needs, kg, cfg)
    context = AttackContext.of(key, kg, cfg, victim, progress, checkpoint, needs)
    count, stand_in = len(context.targets), second_model(context, stand_in, progress, checkpoint)
    init_key, play_key = jax.random.split(context.stream(SEARCH))
    with progress_bar("rata", cfg.episodes * count, progress, unit="episode") as bar:
        bar.set_postfix_str("shortlisting facts")
        candidates = Candidates.of(context, stand_in)
        envs = [replicate(environment_of(candidates, cfg, rows)) for rows in _blocks(count)]
        saved = Checkpoint(checkpoint, "rata", context, stand_in, policy)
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
    # Adding nothing is always possible, and better than a poison that works against the goal.
    best = np.where(helps[:, None], chosen[winners], -1)
    history = History(gain, returns, (chosen >= 0).sum(axis=-1))
    return Result(
        **vars(conclude(context, candidates.budgets, candidates.facts(best))),
        expected_gain=np.where(helps, gain[winners], 0),
        policy=trainer.params,
        stand_in=stand_in,
        history=history,
        steps=int(history.facts.sum()),
        search_seconds=saved.run_seconds,
    )


@driver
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
    checkpoint: Folder = None,
) -> Result:
    """Attack with a trained policy and no learning.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        kg: the clean knowledge graph.
        policy: from a result of `train`, or from `load_policy`.
        cfg: as in `train`, with the policy's network settings. Its `episodes` is ignored.
        victim: the clean model that prices the facts. It is trained unless given.
        stand_in: the same model from another seed, which the oracle refits, so that the agent is
            paid only for effects that survive retraining. It is trained unless given.
        tries: episodes for each target, which keeps its best. The last is greedy; others explore.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        The same as `train`, with the policy unchanged.

    Example:
        >>> cfg = jaxpoison.rata.Config(
        ...     targets=12, episodes=4, most_facts=10, shortlist=64, budget=1.5
        ... )
        >>> result = jaxpoison.rata.train(key, kg, cfg)
        >>> again = jaxpoison.rata.attack(key, kg, result.policy, cfg, victim=result.victim)
        >>> again.history.gain.shape
        (1, 12)
    """
    require_config(cfg)
    require(policy is not None, "policy is not a RATA policy")
    cfg = dataclasses.replace(cfg, episodes=tries, learning=cfg.learning.frozen())
    options: Any = {"policy": policy, "progress": progress, "checkpoint": checkpoint}
    return train(key, kg, cfg, victim=victim, stand_in=stand_in, **options)


def replay(key: Array, kg: KnowledgeGraph, policy: Policy, cfg: Config, **options: Any) -> Result:
    """`attack` with `tries=cfg.episodes`, which is how `nipa.attack` reads its config."""
    require_config(cfg)
    return attack(key, kg, policy, cfg, tries=cfg.episodes, **options)


def _round_size(targets: int) -> int:
    return targets * math.ceil(FEWEST_EPISODES_AT_ONCE / targets)


def _blocks(targets: int) -> np.ndarray:
    """Equal blocks of targets, which share one program. The last wraps round to the first."""
    blocks = math.ceil(targets / MOST_TARGETS_AT_ONCE)
    return np.resize(np.arange(targets), (blocks, math.ceil(_round_size(targets) / blocks)))


def _trainer(
    key: Array, env: Environment, cfg: Config, policy: Policy | None, saved: Checkpoint
) -> hdqn.Trainer:
    network = chosen_network(cfg.network, Network, cfg.hidden)
    policy = first_policy(key, network, env, policy, "use the settings that it was trained with")
    room = max(cfg.learning.replay_capacity, len(env.unpoisoned) * env.horizon)
    learning = cfg.learning.replace(replay_capacity=room)
    return hdqn.Trainer(env, network, policy, learning, saved)


def _play(
    key: Array, trainer: hdqn.Trainer, envs: list[Environment], cfg: Config, on_round: Callable
) -> list[np.ndarray]:
    """The chosen facts, gains and returns, as `[episodes, targets, ...]` arrays."""
    starts = np.arange(len(envs[0].unpoisoned))
    played: list[tuple[np.ndarray, ...]] = []
    for epsilons in cfg.learning.epsilons(cfg.episodes, len(starts)):
        for env in envs:
            last = len(played) + 1 == cfg.episodes * len(envs)
            batch_key = jax.random.fold_in(key, len(played))
            batch = trainer.play(batch_key, starts, epsilons, last=last, problem=env)
            played.append((*batch.outcomes, batch.returns))
        on_round()
    columns = zip(*played, strict=True)
    return [np.reshape(column, (cfg.episodes, -1, *column[0].shape[1:])) for column in columns]


def _needs(kg: KnowledgeGraph, cfg: Config, targets: int) -> dict[str, float]:
    """Bytes, by the setting that would shrink them."""
    pool, learning = pool_size(kg, cfg, targets), cfg.learning
    pool, batch = cfg.shortlist or pool, min(targets, MOST_TARGETS_AT_ONCE)
    transition = FEATURES * (min(learning.shortlist or pool, pool) + 32)
    numbers = {
        "lower shortlist or targets": pool * (64 * targets + batch * (64 + cfg.hidden)),
        "lower episodes or targets": 3 * cfg.episodes * targets * (cfg.most_facts + 3),
        "lower most_facts": 3 * batch * cfg.most_facts * transition,
        "lower learning.replay_capacity": 2 * learning.replay_capacity * transition,
        "lower learning.minibatch": learning.minibatch * transition * cfg.hidden // 4,
    }
    return {advice: 4.0 * count for advice, count in numbers.items()}
