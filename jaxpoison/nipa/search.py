"""NIPA's search: whole episodes, and then rounds that refine the best poisons while that pays."""

import dataclasses
from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array
from scipy.stats import rankdata
from tqdm import tqdm

from jaxpoison import hdqn
from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.rates import is_optax
from jaxpoison._utils.seeding import host_rng
from jaxpoison._utils.sharding import to_host
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem
from jaxpoison.graph.attacks.selection import SMALLEST_GAIN, Finalist, Judges, with_features
from jaxpoison.hdqn.network import Policy, chosen_network, first_policy
from jaxpoison.nipa.coarsening import coarsened_attack
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules
from jaxpoison.nipa.network import Network
from jaxpoison.nipa.players import Agent, Episodes, ExactPlayer, GroupedPlayer
from jaxpoison.nipa.policies import SHIPPED_DISCOUNT, shipped_policy, upgraded
from jaxpoison.nipa.schedule import Schedule, schedule, search_needs
from jaxpoison.nipa.starts import fresh_starts, refining_starts

POLICY_ADVICE = (
    "use the network, labelled, choose_labels, hints, structure2vec and label_encoder that it was "
    "trained with; structure2vec also ties it to the number of features, and label_encoder to the "
    "numbers of classes and injected nodes"
)
# These are set by hand.
# The shipped policy needs only small changes, so it learns and explores at this share of the rates.
FINE_TUNING = 0.1
ALTERNATIONS = 3  # the most turns between optimising the features and refining the edges


class Found(NamedTuple):
    best: Finalist
    policy: Policy
    episodes: Episodes
    steps: int
    seconds: float

    def then(self, later: Self) -> Self:
        """With a `later` stage's poison and cost, but this one's policy and episodes."""
        steps, seconds = self.steps + later.steps, self.seconds + later.seconds
        return self._replace(best=later.best, steps=steps, seconds=seconds)


def new_agent(
    key: Array, problem: InjectionProblem, cfg: Config, policy: Policy | None = None
) -> Agent:
    """NIPA's environment, Q-network and weights: `policy`, the shipped ones, or fresh ones."""
    env = Environment(problem, Rules.of(cfg))
    network = chosen_network(cfg.network, Network, cfg.hidden)
    if policy is None and cfg.uses_shipped_policy:
        return Agent(env, network, shipped_policy(env.levels))
    if policy is not None and cfg.network is None:
        policy = upgraded(policy, jax.eval_shape(network.init, key, env))
    return Agent(env, network, to_host(first_policy(key, network, env, policy, POLICY_ADVICE)))


def search(
    context: AttackContext,
    cfg: Config,
    policy: Policy | None,
    learns: bool,
    bar: tqdm,
    checkpoint: Folder,
) -> Found:
    """The grouped search cannot learn, so the agent first learns on a coarsened graph."""
    has_policy = policy is not None or cfg.uses_shipped_policy
    if policy is None and has_policy:
        cfg = _fine_tuning(cfg)

    def scheduled(context: AttackContext, cfg: Config) -> Schedule:
        rounds = schedule(cfg, context, has_policy, learns)
        context.require_room("nipa", search_needs(cfg, context, rounds))
        return rounds

    rounds = scheduled(context, cfg)
    if context.budget.groups and learns:
        bar.set_postfix_str("learning on a coarsened graph")
        small, small_cfg = coarsened_attack(context, cfg)
        before = _play(small, small_cfg, policy, scheduled(small, small_cfg), bar, checkpoint)
        bar.set_postfix_str("attacking the whole graph")
        found = before.then(_play(context, cfg, before.policy, rounds, bar, checkpoint))
    else:
        found = _play(context, cfg, policy, rounds, bar, checkpoint)
    # The best edges depend on the features, and the best features on the edges.
    again = rounds._replace(fresh=0, refining=min(rounds.refining, 2), patience=1)
    for _ in range(ALTERNATIONS):
        best = with_features(context, found.best)
        if best is found.best or not again.refining:
            return found._replace(best=best)
        context = context.with_features(best.poison.features)
        found = found.then(_play(context, cfg, found.policy, again, bar, checkpoint, best))
    return found


def _fine_tuning(cfg: Config) -> Config:
    names = "learning_rate", "epsilon_start", "epsilon_end"
    rates = {k: FINE_TUNING * v for k in names if not is_optax(v := getattr(cfg.learning, k))}
    if cfg.learning.discount == hdqn.Config.discount:
        rates["discount"] = SHIPPED_DISCOUNT  # another would rescale all its Q-values
    return dataclasses.replace(cfg, learning=cfg.learning.replace(**rates))


def _play(
    context: AttackContext,
    cfg: Config,
    policy: Policy | None,
    rounds: Schedule,
    bar: tqdm,
    checkpoint: Folder,
    earlier: Finalist | None = None,
) -> Found:
    """Refine the best of the fresh episodes or, if there are none, an `earlier` poison."""
    problem, judges, edges = context.problem(), Judges(context), context.budget.edges
    fresh, refining, batch, patience = rounds
    init_key, *keys = jax.random.split(context.search_key, 1 + fresh + refining)
    kind = GroupedPlayer if context.budget.groups else ExactPlayer
    player = kind(context, cfg, new_agent(init_key, problem, cfg, policy), bar, checkpoint)
    rng, epsilons = host_rng(init_key), cfg.learning.epsilons(fresh + refining, batch)
    bar.reset(steps := fresh * batch * edges)
    starts, played = fresh_starts(rng, cfg, problem, fresh * batch), []
    for number, rows in enumerate(np.arange(fresh * batch).reshape(fresh, batch)):
        some = jax.tree.map(lambda leaf, rows=rows: leaf[rows], starts)
        played.append(player.play(keys[number], some, edges, epsilons[number]))
    if earlier:
        judges.finalists.append(earlier)
    else:
        whole = _joined(played)
        scores = scores_by_place(whole.objective, starts.smoothing.penalty)
        # A user's reward says what is wanted, so the objective must not overrule it.
        ranking = (whole.returns, 1) if callable(cfg.reward) else (scores, cfg.finalists)
        judges.consider(whole.plans, *ranking, starts.smoothing)
    failures = 0
    for number in range(fresh, fresh + refining):
        best, half = judges.best.merit, edges - edges // 2
        bar.total = steps = steps + batch * half
        starts = refining_starts(rng, cfg, problem, judges.finalists, batch)
        played.append(last := player.play(keys[number], starts, half, epsilons[number]))
        scores = scores_by_place(last.objective, starts.smoothing.penalty)
        judges.consider(last.plans, scores, cfg.finalists, starts.smoothing)
        failures = 0 if judges.best.merit > best + SMALLEST_GAIN else failures + 1
        if failures == patience:
            break
    return Found(judges.best, player.policy, _joined(played), steps, player.seconds)


def scores_by_place(objective: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Scores that put each penalty's best episode first, then each one's second best, and so on.

    An objective is comparable only to those of its own penalty. Among equal places, the penalty
    that was played first leads, since the starts come in order of promise.
    """
    places = np.zeros(len(objective))
    for turn, penalty in enumerate(dict.fromkeys(penalties)):
        own = penalties == penalty
        places[own] = rankdata(-objective[own], "min") + turn / len(objective)
    return -places


def _joined(played: list[Episodes]) -> Episodes:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *played)
