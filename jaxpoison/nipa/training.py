"""Algorithm 1 of the NIPA paper: train the agent, and keep its best episode."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import progress_bar
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.data.convert import GraphLike
from jaxpoison.hdqn.network import Policy, require_kind
from jaxpoison.nipa.config import Config, require_config
from jaxpoison.nipa.search import search


@dataclasses.dataclass(frozen=True)
class History:
    """Arrays by episode, in the order of play. On a large graph, those of the coarsened one.

    Attributes:
        objective: the error rate of the episode's last surrogate, by the attacker's objective.
        returns: the sum of its rewards; 0 in the grouped search, which needs none.
        epsilon: its exploration rate.
        loss: the mean Q-learning loss while it ran.
    """

    objective: np.ndarray
    returns: np.ndarray
    epsilon: np.ndarray
    loss: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result(AttackResult):
    """All the fields of `AttackResult`, and the agent that found the poison.

    Attributes:
        objective: the error rate that the attacker expects of a model trained on the poison.
        policy: the trained Q-network's weights, which `attack` and `save_policy` take.
        history: the objective, return, exploration rate and loss of each episode.
    """

    objective: float
    policy: Policy
    history: History


@driver
def train(
    key: Array,
    graph: GraphLike,
    cfg: Config = Config(),
    *,
    policy: Policy | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Learn to poison a graph by injecting labelled nodes. Test labels are never used.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        graph: the clean graph: a `Graph`, or a jraph, PyG or NetworkX graph.
        cfg: the budget and threat model, and the agent's settings.
        policy: a trained policy to go on learning from. None is the shipped one, if `cfg` fits it.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        The best episode's `poison`, the trained `policy`, and the `history` of training.

    Example:
        >>> cfg = jaxpoison.nipa.Config(ratio=0.03, episodes=32, finalists=3)
        >>> result = jaxpoison.nipa.train(key, graph, cfg)
        >>> jaxpoison.inject(graph, result.poison).num_nodes - graph.num_nodes
        9
    """
    require_config(cfg)
    return _run(key, graph, cfg, policy, True, progress, checkpoint)


@driver
def train_without_labels(
    key: Array, graph: GraphLike, cfg: Config = Config(), **options: Any
) -> Result:
    """NIPA-w/o: the agent places edges, but the injected nodes keep their random labels.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        graph: the clean graph: a `Graph`, or a jraph, PyG or NetworkX graph.
        cfg: as in `train`; its `choose_labels` is ignored.
        **options: `policy`, `progress` and `checkpoint`, as in `train`.

    Returns:
        The same as `train`.
    """
    return train(key, graph, dataclasses.replace(cfg, choose_labels=False), **options)


@driver
def attack(
    key: Array,
    graph: GraphLike,
    policy: Policy | None = None,
    cfg: Config = Config(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Attack with a trained policy and no learning.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        graph: the clean graph: a `Graph`, or a jraph, PyG or NetworkX graph.
        policy: from a result of `train`, or from `load_policy`. None is the shipped one.
        cfg: as in `train`, with the policy's network settings. Unless it gives `episodes`,
            `batch` or `search`, a few batches are played by the faster grouped search.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        The same as `train`, with the policy unchanged.

    Example:
        >>> cfg = jaxpoison.nipa.Config(ratio=0.03)
        >>> len(jaxpoison.nipa.attack(key, graph, cfg=cfg).poison.labels)
        9
    """
    require_config(cfg)
    require(not isinstance(policy, Config), "the third argument is a policy; give a config as cfg=")
    require(
        policy is not None or cfg.uses_shipped_policy,
        "the shipped policy does not fit this config, so give a policy or use train",
    )
    is_free = cfg.episodes is None and cfg.batch is None and cfg.search == "auto"
    how = "grouped" if is_free and cfg.can_group else cfg.search
    cfg = dataclasses.replace(cfg, search=how, learning=cfg.learning.frozen())
    return _run(key, graph, cfg, policy, False, progress, checkpoint)


def _run(
    key: Array,
    graph: GraphLike,
    cfg: Config,
    policy: Policy | None,
    learns: bool,
    progress: bool,
    checkpoint: Folder,
) -> Result:
    context = AttackContext.of(key, graph, cfg)
    if policy is not None and cfg.network is None:
        require_kind(policy, "NIPA", {"encoder", "heads"}, cfg.hidden)
    with progress_bar("nipa", 0, progress) as bar:
        found = search(context, cfg, policy, learns, bar, checkpoint)
    return Result(
        poison=found.best.poison,
        steps=found.steps,
        search_seconds=found.seconds,
        objective=found.best.objective,
        policy=found.policy if learns or policy is None else policy,
        history=History(*found.episodes[1:]),
    )
