"""Algorithm 1: train the agent, and keep its best episode."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison import hdqn
from jaxpoison.errors import require
from jaxpoison.graph.arena import Arena, Plan, Setup
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.result import AttackResult
from jaxpoison.graph.selection import best_plan, best_poison, judge
from jaxpoison.hdqn.policies import Policy, require_fit, require_kind
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules
from jaxpoison.nipa.footprint import search_needs
from jaxpoison.nipa.network import Network
from jaxpoison.nipa.schedule import schedule, starts
from jaxpoison.precision import single_precision
from jaxpoison.progress import progress_bar
from jaxpoison.storage.checkpoints import Checkpoint, Folder

POLICY_ADVICE = (
    "use the labelled, choose_labels, hints, structure2vec and label_encoder that it was trained "
    "with; structure2vec also ties it to the number of features, and label_encoder to the numbers "
    "of classes and injected nodes"
)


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
        objective: the error rate that the attacker expects of a model trained on the poison.
        policy: the trained Q-network's parameters.
    """

    objective: float
    policy: Policy
    history: History


@single_precision
def train(
    key: Array,
    graph: GraphLike,
    cfg: Config = Config(),
    *,
    policy: Policy | None = None,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Learn to poison `graph` by injecting labelled nodes. Test labels are never used.

    It learns on from `policy`, if given. Progress is saved in the folder `checkpoint`, and the same
    call goes on from there.
    """
    _require_config(cfg)
    return _search(Setup.of(key, graph, cfg), cfg, policy, progress, checkpoint)


def train_without_labels(
    key: Array, graph: GraphLike, cfg: Config = Config(), **options: Any
) -> Result:
    """NIPA-w/o: the agent places edges, but the injected nodes keep their random labels."""
    return train(key, graph, dataclasses.replace(cfg, choose_labels=False), **options)


@single_precision
def attack(
    key: Array,
    graph: GraphLike,
    policy: Policy,
    cfg: Config = Config(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Attack with a trained `policy` and no learning: one batch, or `cfg.episodes` episodes."""
    _require_config(cfg)
    require(policy is not None, "policy is not a NIPA policy")
    setup = Setup.of(key, graph, cfg)
    cfg = dataclasses.replace(cfg, learning=cfg.learning.frozen())
    if cfg.episodes is None:
        batch = cfg.batch or setup.batch
        cfg = dataclasses.replace(cfg, episodes=batch, batch=batch)
    return _search(setup, cfg, policy, progress, checkpoint)


def new_trainer(
    key: Array,
    arena: Arena,
    cfg: Config,
    policy: Policy | None = None,
    checkpoint: Checkpoint | None = None,
) -> hdqn.Trainer:
    """An agent in NIPA's environment, untrained unless it is given a `policy`."""
    env, network = Environment(arena, Rules.of(cfg)), Network(cfg.hidden)
    if policy is None:
        policy = network.init(key, env)
    else:
        require_fit(policy, jax.eval_shape(network.init, key, env), POLICY_ADVICE)
    return hdqn.Trainer(env, network, policy, cfg.learning, checkpoint)


def _require_config(cfg: Config) -> None:
    require(isinstance(cfg, Config), f"cfg must be a nipa.Config, not {type(cfg).__name__}")


def _search(
    setup: Setup, cfg: Config, policy: Policy | None, progress: bool, checkpoint: Folder
) -> Result:
    if policy is not None:
        require_kind(policy, "NIPA", {"encoder", "heads"}, cfg.hidden)
    rounds, batch = schedule(cfg, setup)
    setup.require_room("nipa", search_needs(cfg, setup, rounds, batch))
    steps = rounds * batch * setup.budget.edges
    with progress_bar("nipa", steps, progress) as bar:
        arena = setup.arena()
        init_key, *round_keys = jax.random.split(setup.search_key, rounds + 1)
        saved = Checkpoint(checkpoint, "nipa", setup, cfg, policy)
        trainer = new_trainer(init_key, arena, cfg, policy, saved)
        labels = starts(cfg, arena, rounds * batch).reshape(rounds, batch)
        epsilons = cfg.learning.epsilons(rounds, batch)
        with saved:
            played = [
                trainer.play(key, labels[i], epsilons[i], bar.update, last=i + 1 == rounds)
                for i, key in enumerate(round_keys)
            ]
        bar.set_postfix_str("judging the best episodes")
        (plans, scores), returns = jax.tree.map(
            lambda *parts: np.concatenate(parts),
            *((each.outcomes, each.returns) for each in played),
        )
        if callable(cfg.reward):
            # The user's reward says what is wanted, so the objective must not overrule it.
            plan = Plan(plans.edges[returns.argmax()], plans.labels[returns.argmax()])
            objective = judge(setup, arena, plan)
        else:
            plan, objective = best_plan(setup, arena, plans, scores)
        poison, objective = best_poison(setup, arena, plan, objective)
        bar.set_postfix_str("")
    losses = np.repeat([each.loss for each in played], batch)
    return Result(
        poison=poison,
        steps=steps,
        search_seconds=saved.run_seconds,
        objective=objective,
        policy=trainer.params,
        history=History(scores, returns, epsilons.ravel(), losses),
    )
