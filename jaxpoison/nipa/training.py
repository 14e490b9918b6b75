"""Algorithm 1 of the NIPA paper: train the agent, and keep its best episode."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from tqdm import tqdm

from jaxpoison import hdqn
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import progress_bar
from jaxpoison._utils.sharding import to_host
from jaxpoison.graph.attacks import grouped_search
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import AttackResult
from jaxpoison.graph.attacks.problem import InjectionProblem, SearchState
from jaxpoison.graph.attacks.selection import best_plan, best_poison, judge
from jaxpoison.graph.data.convert import GraphLike
from jaxpoison.hdqn.acting import decide
from jaxpoison.hdqn.network import Policy, chosen_network, first_policy, require_kind
from jaxpoison.nipa.coarsening import coarsened_attack
from jaxpoison.nipa.config import Config, require_config
from jaxpoison.nipa.environment import Environment, Rules
from jaxpoison.nipa.network import Network
from jaxpoison.nipa.schedule import schedule, search_needs, starts

POLICY_ADVICE = (
    "use the network, labelled, choose_labels, hints, structure2vec and label_encoder that it was "
    "trained with; structure2vec also ties it to the number of features, and label_encoder to the "
    "numbers of classes and injected nodes"
)


@dataclasses.dataclass(frozen=True)
class History:
    """Arrays by episode, in the order of play. On a large graph, those of the coarsened one.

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
    """All the fields of `AttackResult`, and the agent that found the poison.

    Attributes:
        objective: the error rate that the attacker expects of a model trained on the poison.
        policy: the trained Q-network's weights, which `attack` and `save_policy` take.
        history: the objective, return, exploration rate and loss of each episode.
    """

    objective: float
    policy: Policy
    history: History


class _PolicyChooser(struct.PyTreeNode):
    """A `grouped_search.Chooser` that follows a policy, without exploration."""

    policy: Policy
    rules: Rules = struct.field(pytree_node=False)
    network: hdqn.QNetwork = struct.field(pytree_node=False)

    def __call__(self, problem: InjectionProblem, now: SearchState) -> tuple[Array, ...]:
        env, key = Environment(problem, self.rules), jax.random.key(0)
        chosen, _ = decide(key, env, self.network, self.policy, now, jnp.zeros(()), 1)
        return chosen if self.rules.choose_labels else (*chosen, now.labels[chosen[0]])


class _Played(NamedTuple):
    plans: Any
    scores: Any
    policy: Policy
    history: History
    steps: int
    seconds: float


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
        policy: a trained policy to go on learning from.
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
    return _search(AttackContext.of(key, graph, cfg), cfg, policy, progress, checkpoint)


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
    policy: Policy,
    cfg: Config = Config(),
    *,
    progress: bool = False,
    checkpoint: Folder = None,
) -> Result:
    """Attack with a trained policy and no learning.

    Args:
        key: a random key. On a CPU, one key gives one poison.
        graph: the clean graph: a `Graph`, or a jraph, PyG or NetworkX graph.
        policy: from a result of `train`, or from `load_policy`.
        cfg: as in `train`, with the policy's network settings. It plays `cfg.episodes` episodes,
            or one batch if that is None.
        progress: show a progress bar.
        checkpoint: a folder in which progress is saved; the same call resumes from it.

    Returns:
        The same as `train`, with the policy unchanged.

    Example:
        >>> cfg = jaxpoison.nipa.Config(ratio=0.03, episodes=32, finalists=3)
        >>> policy = jaxpoison.nipa.train(key, graph, cfg).policy
        >>> len(jaxpoison.nipa.attack(jax.random.key(1), graph, policy, cfg).poison.labels)
        9
    """
    require_config(cfg)
    require(policy is not None, "policy is not a NIPA policy")
    context = AttackContext.of(key, graph, cfg)
    cfg = dataclasses.replace(cfg, learning=cfg.learning.frozen())
    if cfg.episodes is None:
        batch = cfg.batch or context.batch
        cfg = dataclasses.replace(cfg, episodes=batch, batch=batch)
    return _search(context, cfg, policy, progress, checkpoint, learns=False)


def new_agent(
    key: Array, problem: InjectionProblem, cfg: Config, policy: Policy | None = None
) -> tuple[Environment, hdqn.QNetwork, Policy]:
    """NIPA's environment, Q-network and weights, which are fresh unless a `policy` is given."""
    env = Environment(problem, Rules.of(cfg))
    network = chosen_network(cfg.network, Network, cfg.hidden)
    return env, network, first_policy(key, network, env, policy, POLICY_ADVICE)


def _search(
    context: AttackContext,
    cfg: Config,
    policy: Policy | None,
    progress: bool,
    checkpoint: Folder,
    learns: bool = True,
) -> Result:
    if policy is not None and cfg.network is None:
        require_kind(policy, "NIPA", {"encoder", "heads"}, cfg.hidden)
    context.require_room("nipa", search_needs(cfg, context))
    with progress_bar("nipa", 0, progress) as bar:
        if context.budget.groups:
            played = _play_large(context, cfg, policy, bar, checkpoint, learns)
        else:
            played = _learn(context, cfg, policy, bar, checkpoint)
        bar.set_postfix_str("judging the best episodes")
        if callable(cfg.reward):
            # The user's reward says what is wanted, so the objective must not overrule it.
            plan = jax.tree.map(lambda rows: rows[played.history.returns.argmax()], played.plans)
            objective = judge(context, context.poison(plan))
        else:
            plan, objective = best_plan(context, played.plans, played.scores)
        poison, objective = best_poison(context, context.problem(), plan, objective)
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
    context: AttackContext, cfg: Config, policy: Policy | None, bar: tqdm, checkpoint: Folder
) -> _Played:
    problem, (rounds, batch) = context.problem(), schedule(cfg, context)
    bar.reset(steps := rounds * batch * context.budget.edges)
    init_key, *round_keys = jax.random.split(context.search_key, rounds + 1)
    saved = Checkpoint(checkpoint, "nipa", context, cfg, policy)
    trainer = hdqn.Trainer(*new_agent(init_key, problem, cfg, policy), cfg.learning, saved)
    labels = starts(cfg, problem, rounds * batch).reshape(rounds, batch)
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
    context: AttackContext, cfg: Config, policy: Any, bar: tqdm, checkpoint: Folder, learns: bool
) -> _Played:
    """Learn on a coarsened graph, and play the policy on the whole graph."""
    problem = context.problem()
    if learns:
        bar.set_postfix_str("learning on a coarsened graph")
        small, small_cfg = coarsened_attack(context, cfg)
        small.require_room("nipa", search_needs(small_cfg, small))
        before = _learn(small, small_cfg, policy, bar, checkpoint)
    else:
        policy = to_host(new_agent(context.search_key, problem, cfg, policy)[2])
        before = _Played(None, None, policy, History(*np.zeros((4, 0))), 0, 0.0)
    bar.set_postfix_str("attacking the whole graph")
    bar.reset(steps := context.long_episodes * context.budget.edges)
    keys = jax.random.split(context.search_key, context.long_episodes)
    env = Environment(problem, Rules.of(cfg))
    labels = np.stack([*map(env.labels, keys, starts(cfg, problem, len(keys)))])
    saved = Checkpoint(checkpoint, "grouped", context, cfg, before.policy)
    network = chosen_network(cfg.network, Network, cfg.hidden)
    chooser = _PolicyChooser(before.policy, env.rules, network)
    plans, scores = grouped_search.play(problem, chooser, labels, saved, bar)
    totals = before.steps + steps, before.seconds + saved.run_seconds
    return _Played(plans, scores, before.policy, before.history, *totals)
