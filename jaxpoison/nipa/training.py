"""Algorithm 1: train the agent, and keep its best episode."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from tqdm import tqdm

from jaxpoison import hdqn
from jaxpoison.errors import require
from jaxpoison.graph import strides
from jaxpoison.graph.arena import Arena, Setup
from jaxpoison.graph.convert import GraphLike
from jaxpoison.graph.result import AttackResult
from jaxpoison.graph.selection import best_plan, best_poison, judge
from jaxpoison.hdqn.policies import Policy, require_fit, require_kind
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules
from jaxpoison.nipa.footprint import search_needs
from jaxpoison.nipa.large import Greedily, rehearsal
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
    """For each episode, in the order of play. On a large graph, they are the miniature's.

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


class _Played(NamedTuple):
    plans: Any
    scores: Any
    policy: Policy
    history: History
    steps: int
    seconds: float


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
    return _search(setup, cfg, policy, progress, checkpoint, learns=False)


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
    setup: Setup,
    cfg: Config,
    policy: Policy | None,
    progress: bool,
    checkpoint: Folder,
    learns: bool = True,
) -> Result:
    if policy is not None:
        require_kind(policy, "NIPA", {"encoder", "heads"}, cfg.hidden)
    setup.require_room("nipa", search_needs(cfg, setup))
    with progress_bar("nipa", 0, progress) as bar:
        arena = setup.arena()
        if setup.budget.groups:
            played = _play_large(setup, arena, cfg, policy, bar, checkpoint, learns)
        else:
            played = _learn(setup, arena, cfg, policy, bar, checkpoint)
        bar.set_postfix_str("judging the best episodes")
        if callable(cfg.reward):
            # The user's reward says what is wanted, so the objective must not overrule it.
            plan = jax.tree.map(lambda rows: rows[played.history.returns.argmax()], played.plans)
            objective = judge(setup, arena, setup.poison(plan))
        else:
            plan, objective = best_plan(setup, arena, played.plans, played.scores)
        poison, objective = best_poison(setup, arena, plan, objective)
        bar.set_postfix_str("")
    return Result(
        poison=poison,
        steps=played.steps,
        search_seconds=played.seconds,
        objective=objective,
        policy=played.policy,
        history=played.history,
    )


def _learn(
    setup: Setup, arena: Arena, cfg: Config, policy: Policy | None, bar: tqdm, checkpoint: Folder
) -> _Played:
    rounds, batch = schedule(cfg, setup)
    bar.reset(steps := rounds * batch * setup.budget.edges)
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
    (plans, scores), returns = jax.tree.map(
        lambda *parts: np.concatenate(parts), *((each.outcomes, each.returns) for each in played)
    )
    history = History(scores, returns, epsilons.ravel(), np.repeat([b.loss for b in played], batch))
    return _Played(plans, scores, trainer.params, history, steps, saved.run_seconds)


def _play_large(
    setup: Setup,
    arena: Arena,
    cfg: Config,
    policy: Any,
    bar: tqdm,
    checkpoint: Folder,
    learns: bool,
) -> _Played:
    """Learn on a miniature, and play the policy on the whole graph."""
    if learns:
        bar.set_postfix_str("learning on a miniature")
        small, small_cfg = rehearsal(setup, arena, cfg)
        small.require_room("nipa", search_needs(small_cfg, small))
        before = _learn(small, small.arena(), small_cfg, policy, bar, checkpoint)
    else:
        policy = new_trainer(setup.search_key, arena, cfg, policy).params
        before = _Played(None, None, policy, History(*np.zeros((4, 0))), 0, 0.0)
    bar.set_postfix_str("attacking the whole graph")
    bar.reset(steps := setup.long_episodes * setup.budget.edges)
    keys = jax.random.split(setup.search_key, setup.long_episodes)
    labels = [*map(Environment(arena, Rules.of(cfg)).labels, keys, starts(cfg, arena, len(keys)))]
    saved = Checkpoint(checkpoint, "strides", setup, cfg, before.policy)
    chooser = Greedily(Rules.of(cfg), Network(cfg.hidden))
    plans, scores = strides.play(arena, chooser, before.policy, np.stack(labels), saved, bar.update)
    totals = before.steps + steps, before.seconds + saved.run_seconds
    return _Played(plans, scores, before.policy, before.history, *totals)
