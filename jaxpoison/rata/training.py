"""RATA's two calls: train a policy, or reuse one."""

import dataclasses

from jax import Array

from jaxpoison.errors import require
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.scene import Scene
from jaxpoison.kg.victim import Victim
from jaxpoison.precision import single_precision
from jaxpoison.rata.config import Config
from jaxpoison.rata.result import Policy, Result
from jaxpoison.rata.search import search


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
    return search(Scene.of(key, kg, cfg, victim, progress), cfg, None, stand_in, progress)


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
    return search(Scene.of(key, kg, cfg, victim, progress), cfg, policy, stand_in, progress)
