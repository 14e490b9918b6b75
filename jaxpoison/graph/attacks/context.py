"""What every injection attack sets up before it searches."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver, named_after
from jaxpoison._utils.errors import require
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison._utils.memory import require_room
from jaxpoison._utils.seeding import host_rng
from jaxpoison.graph.attacks.attacker import ENTRY_BYTES, Attacker
from jaxpoison.graph.attacks.budget import Budget, Groups
from jaxpoison.graph.attacks.config import AttackConfig, FeatureRecipe
from jaxpoison.graph.attacks.perturbation import AttackResult, Injection, inject
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan
from jaxpoison.graph.attacks.stealth import draw_profile, limited
from jaxpoison.graph.attacks.targets import controlled
from jaxpoison.graph.data.convert import GraphLike
from jaxpoison.graph.data.graph import SparseRows

# Steps times the numbers in each: about three minutes of learning on two cores. Short episodes are
# played more often, so they count as `FEWEST_STEPS`.
MOST_EXACT_WORK, FEWEST_STEPS = 5e7, 800
MOST_LONG_EPISODES = 4


@dataclasses.dataclass(frozen=True)
class AttackContext(Attacker):
    """The host's view of an injection. One key gives every method the same injected features."""

    cfg: AttackConfig
    budget: Budget
    features: SparseRows

    @classmethod
    def of(cls, key: Array, graph: GraphLike, cfg: AttackConfig) -> Self:
        graph = cls.checked(key, graph, cfg)
        budget = Budget.of(graph, cfg)
        width = graph.features.shape[1]
        entries = width if cfg.features == "literal" else len(graph.features.data) / budget.real
        needs = {"lower ratio": ENTRY_BYTES * (budget.nodes * entries + 2 * budget.edges)}
        require_room("the poison", needs, on_device=False)
        feature_key, arena_key, search_key, judge_key = jax.random.split(key, 4)
        rng, profile, is_open = host_rng(feature_key), None, controlled(graph, cfg.controls)
        require(
            budget.edges <= budget.nodes * is_open.sum(),
            f"the budget cannot be spent: {budget.edges} edges do not fit between {budget.nodes} "
            f"injected nodes and {is_open.sum()} controls; lower mean_degree, or add controls",
        )
        if cfg.stealth:
            profile = draw_profile(rng, graph, budget.nodes, budget.edges, int(is_open.sum()))
            features = profile.features
        else:
            features = draw_features(rng, graph.features.to_scipy(), budget.nodes, cfg.features)
        work = max(budget.edges, FEWEST_STEPS) * budget.real * len(graph.classes)
        is_large = work > MOST_EXACT_WORK
        if cfg.search == "grouped" or (cfg.search == "auto" and is_large and cfg.can_group):
            degree = profile.degrees.max() if profile else math.ceil(budget.edges / budget.nodes)
            # One group, since a part of the controls may be too few for an injected node.
            degree = budget.real if cfg.controls else degree
            budget = budget.replace(groups=Groups.deal(rng, budget.real, budget.nodes, degree))
        if cfg.stealth or cfg.evade or cfg.controls:
            budget = limited(budget, graph, features, cfg.evade, profile, is_open)
        return cls(graph, cfg, arena_key, search_key, judge_key, budget, SparseRows.of(features))

    @property
    def injected(self) -> tuple[int, int]:
        return self.budget.nodes, len(self.features.data)

    @property
    def long_episodes(self) -> int:
        """How many a grouped search plays, each from another first label."""
        return min(self.batch, len(self.graph.classes), MOST_LONG_EPISODES)

    def poison(self, plan: Plan) -> Injection:
        plan = broadcast_from_leader(plan)
        labels = np.where(self.cfg.labelled, self.graph.classes[np.asarray(plan.labels)], -1)
        return Injection(self.features, labels, np.asarray(plan.edges, np.int64))

    def problem(self) -> InjectionProblem:
        """The device's view. It trains the clean models, so it is built once, on first use."""
        return self._problem

    def with_features(self, features: SparseRows) -> Self:
        """With other injected features, and the clean models that are already trained."""
        changed = dataclasses.replace(self, features=features)
        vars(changed)["clean_logits"] = self.clean_logits
        return changed

    @functools.cached_property
    def _problem(self) -> InjectionProblem:
        budget, objective = self.budget, self.objective
        blank = Plan(np.zeros((0, 2), int), np.zeros(budget.nodes, int))
        task, surrogate = self.on_device(inject(self.graph, self.poison(blank)))
        first_labels = jnp.asarray(_first_labels(budget, np.asarray(objective.beliefs)))
        return InjectionProblem(
            task, objective, surrogate, jax.device_put(budget), first_labels, self.cfg.labelled
        )


def _first_labels(budget: Budget, beliefs: np.ndarray) -> np.ndarray:
    """One label on all nodes or, if labels must keep their shares, one on nodes of one kind."""
    classes = len(beliefs)
    if budget.label_pool is None:
        return np.repeat(np.arange(classes, dtype=np.int32)[:, None], budget.nodes, axis=1)
    groups, kinds = budget.groups, np.empty(budget.nodes, int)
    for nodes in [np.arange(beliefs.shape[1])] if groups is None else groups.nodes:
        own = nodes[(budget.real <= nodes) & (nodes < beliefs.shape[1])] - budget.real
        votes = budget.allowed[own] @ beliefs.take(nodes, axis=1, mode="clip").T
        kinds[own] = votes.argmax(axis=1)
    places = np.argsort(np.argsort(kinds, kind="stable"))
    turns = np.linspace(0.25, 0.75, classes)[:, None] * budget.nodes
    return budget.label_pool[(places[None] + turns.astype(int)) % budget.nodes]


def draw_features(
    rng: np.random.Generator, real: sp.csr_array, count: int, recipe: FeatureRecipe
) -> sp.csr_array:
    """`count` copies of random non-empty rows or, as the paper writes it, mean + N(0, 1)."""
    if recipe == "literal":
        noise = rng.standard_normal((count, real.shape[1]))
        return sp.csr_array((real.mean(axis=0) + noise).astype(np.float32))
    donors = rng.permutation(np.flatnonzero(np.diff(real.indptr)))
    return real[np.resize(donors, count)]


def injection_attack(
    search: Callable[[AttackContext, bool, Folder], AttackResult],
) -> Callable[..., AttackResult]:
    """Gives `search(context, progress, checkpoint)` the call that all injection attacks share."""

    def attack(
        key: Array,
        graph: GraphLike,
        cfg: AttackConfig = AttackConfig(),
        *,
        progress: bool = False,
        checkpoint: Folder = None,
    ) -> AttackResult:
        """
        Args:
            key: draws the injected features and every random choice.
            graph: the clean graph. Its test labels are never read.
            cfg: the threat model and the attacker's models.
            progress: show a progress bar.
            checkpoint: a folder in which to save progress; the same call goes on from there.

        Returns:
            An `AttackResult`, whose `poison` is an `Injection`.
        """
        return search(AttackContext.of(key, graph, cfg), progress, checkpoint)

    return driver(named_after(search, attack))
