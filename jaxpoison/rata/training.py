"""RATA's two calls: train a policy, or reuse one."""

import dataclasses

from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import single_precision
from jaxpoison._utils.errors import require
from jaxpoison.hdqn.network import Policy
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.victim import Victim
from jaxpoison.rata.config import Config
from jaxpoison.rata.search import Result, search


@single_precision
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
    """Learn to add facts that move the targets within the budget.

    `victim` prices the facts. The oracle refits `stand_in`, the same model from another seed, so
    that the agent is paid only for what outlasts retraining. Each is trained unless given.
    It learns on from `policy`, if given. Progress is saved in the folder `checkpoint`, and the same
    call goes on from there.
    """
    require(isinstance(cfg, Config), f"cfg must be a rata.Config, not {type(cfg).__name__}")
    return search(key, kg, cfg, policy, (victim, stand_in), progress, checkpoint)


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
    checkpoint: Folder = None,
) -> Result:
    """Attack with a trained `policy` and no learning, keeping each target's best of `tries`.

    The last try is greedy, and any before it explore.
    """
    require(isinstance(cfg, Config), f"cfg must be a rata.Config, not {type(cfg).__name__}")
    require(policy is not None, "policy is not a RATA policy")
    cfg = dataclasses.replace(cfg, episodes=tries, learning=cfg.learning.frozen())
    return search(key, kg, cfg, policy, (victim, stand_in), progress, checkpoint)
