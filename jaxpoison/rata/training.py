"""RATA's entry points: train a policy, or reuse one."""

import dataclasses
from typing import Any

from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison.hdqn.network import Policy
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.victim import Victim
from jaxpoison.rata.config import Config, require_config
from jaxpoison.rata.search import Result, search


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
    return search(key, kg, cfg, policy, (victim, stand_in), progress, checkpoint)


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
    return search(key, kg, cfg, policy, (victim, stand_in), progress, checkpoint)


def replay(key: Array, kg: KnowledgeGraph, policy: Policy, cfg: Config, **options: Any) -> Result:
    """`attack` with `tries=cfg.episodes`, which is how `nipa.attack` reads its config."""
    require_config(cfg)
    return attack(key, kg, policy, cfg, tries=cfg.episodes, **options)
