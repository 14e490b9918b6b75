"""Algorithm 1: train the agent, and keep its best episode."""

import dataclasses
from typing import Any

import jax
import jraph
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison.errors import require
from jaxpoison.graph.arena import Arena, Setup
from jaxpoison.graph.data import Graph
from jaxpoison.graph.result import AttackResult
from jaxpoison.graph.selection import best_plan
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules
from jaxpoison.nipa.network import Network
from jaxpoison.nipa.schedule import schedule, starts
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.timing import Stopwatch


@dataclasses.dataclass(frozen=True)
class History:
    """One entry for each episode, in the order of play.

    Attributes:
        objective: the error rate of the episode's last surrogate, by the attacker's objective.
        returns: the sum of its rewards.
        epsilon: its exploration rate.
        loss: the mean Q-learning loss while it ran.
    """

    objective: np.ndarray
    returns: np.ndarray
    epsilon: np.ndarray
    loss: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result(AttackResult):
    """The poison, with the agent that found it.

    Attributes:
        objective: the error rate that the attacker expects of a GCN trained on the poison.
        policy: the trained Q-network's parameters.
    """

    objective: float
    policy: dict[str, Any]
    history: History


@single_precision
def train(
    key: Array, graph: Graph | jraph.GraphsTuple, cfg: Config = Config(), *, progress: bool = False
) -> Result:
    """Learn to poison `graph` by injecting labelled nodes. Test labels are never used."""
    require(isinstance(cfg, Config), f"cfg must be a nipa.Config, not {type(cfg).__name__}")
    setup = Setup.of(key, graph, cfg)
    rounds, batch = schedule(cfg, setup)
    steps = rounds * batch * setup.budget.edges
    with progress_bar("nipa", steps, progress) as bar:
        arena = setup.arena()
        init_key, *round_keys = jax.random.split(setup.search_key, rounds + 1)
        trainer = new_trainer(init_key, arena, cfg)
        labels = starts(cfg, arena, rounds * batch).reshape(rounds, batch)
        epsilons = cfg.learning.epsilons(rounds, batch)
        with Stopwatch() as watch:
            played = [
                trainer.play(*plan, on_steps=bar.update)
                for plan in zip(round_keys, labels, epsilons, strict=True)
            ]
        bar.set_postfix_str("judging the best episodes")
        plans, scores = jax.tree.map(
            lambda *parts: np.concatenate(parts), *(each.outcomes for each in played)
        )
        plan, objective = best_plan(setup, arena, plans, scores)
        bar.set_postfix_str("")
    history = History(
        objective=scores,
        returns=np.concatenate([each.returns for each in played]),
        epsilon=epsilons.ravel(),
        loss=np.repeat([each.loss for each in played], batch),
    )
    return Result(
        poison=setup.poison(plan),
        steps=steps,
        search_seconds=watch.run_seconds,
        objective=objective,
        policy=trainer.params,
        history=history,
    )


def train_without_labels(
    key: Array, graph: Graph | jraph.GraphsTuple, cfg: Config = Config(), *, progress: bool = False
) -> Result:
    """NIPA-w/o: the agent places edges, but the injected nodes keep their random labels."""
    return train(key, graph, dataclasses.replace(cfg, choose_labels=False), progress=progress)


def new_trainer(key: Array, arena: Arena, cfg: Config) -> hdqn.Trainer:
    """An untrained agent in NIPA's environment."""
    env, network = Environment(arena, Rules.of(cfg)), Network(cfg.hidden)
    return hdqn.Trainer(env, network, network.init(key, env), cfg.learning)
