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
from jaxpoison._utils.fingerprint import fingerprint
from jaxpoison._utils.hosts import broadcast_from_leader, require_same
from jaxpoison._utils.memory import ATTACK_OVERHEAD, require_room
from jaxpoison._utils.seeding import host_rng
from jaxpoison.graph.attacks.budget import Budget, Groups
from jaxpoison.graph.attacks.config import AttackConfig, FeatureRecipe
from jaxpoison.graph.attacks.perturbation import AttackResult, Injection, inject
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan
from jaxpoison.graph.attacks.stealth import draw_profile, limited
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph, SparseRows
from jaxpoison.graph.models.base import Model, trains_in_search
from jaxpoison.graph.models.padding import padded
from jaxpoison.graph.models.victim import blinded, trained_scores, training_needs
from jaxpoison.graph.surrogate.linear import Surrogate
from jaxpoison.graph.surrogate.objective import Objective

BELIEF_MODELS = 5  # as many as judge a poison by default, so that the two share compiled code
USUAL_BATCH = 8  # a CPU is fastest while a batch stays in its cache
# The most entries in one of the few dozen `[episodes, classes, nodes]` arrays of a step.
BATCH_NUMBERS = 2**24
# Steps times the numbers in each: about three minutes of learning on two cores. Short episodes are
# played more often, so they count as `FEWEST_STEPS`.
MOST_EXACT_WORK, FEWEST_STEPS = 5e7, 800
MOST_LONG_EPISODES = 4
# Bytes on the host and the device while an `InjectionProblem` is built.
NODE_OR_FEATURE_BYTES, ENTRY_BYTES = 1200, 100


@dataclasses.dataclass(frozen=True)
class AttackContext:
    """The host's view of an attack. One key gives every method the same injected features."""

    graph: Graph
    cfg: AttackConfig
    budget: Budget
    features: SparseRows
    arena_key: Array
    search_key: Array
    judge_key: Array

    @classmethod
    def of(cls, key: Array, graph: GraphLike, cfg: AttackConfig) -> Self:
        graph = as_graph(graph)
        require(len(graph.classes) > 1, "the training and validation nodes hold only one class")
        require_same(lambda: fingerprint(key, graph, cfg))
        budget = Budget.of(graph, cfg)
        width = graph.features.shape[1]
        entries = width if cfg.features == "literal" else len(graph.features.data) / budget.real
        needs = {"lower ratio": ENTRY_BYTES * (budget.nodes * entries + 2 * budget.edges)}
        require_room("the poison", needs, on_device=False)
        feature_key, *keys = jax.random.split(key, 4)
        rng, profile = host_rng(feature_key), None
        if cfg.stealth:
            profile = draw_profile(rng, graph, budget.nodes, budget.edges)
            features = profile.features
        else:
            features = draw_features(rng, graph.features.to_scipy(), budget.nodes, cfg.features)
        work = max(budget.edges, FEWEST_STEPS) * budget.real * len(graph.classes)
        is_large = work > MOST_EXACT_WORK
        if cfg.search == "grouped" or (cfg.search == "auto" and is_large and cfg.can_group):
            degree = profile.degrees.max() if profile else math.ceil(budget.edges / budget.nodes)
            budget = budget.replace(groups=Groups.deal(rng, budget.real, budget.nodes, degree))
        if cfg.stealth or cfg.evade:
            budget = limited(budget, graph, features, cfg.evade, profile)
        return cls(graph, cfg, budget, SparseRows.of(features), *keys)

    @property
    def batch(self) -> int:
        """Episodes side by side by default. It shapes what is learned, so no device has a say."""
        numbers = len(self.graph.classes) * max(self.graph.features.shape)
        return max(min(USUAL_BATCH, BATCH_NUMBERS // numbers), 1)

    @property
    def long_episodes(self) -> int:
        """How many a grouped search plays, each from another first label."""
        return min(self.batch, len(self.graph.classes), MOST_LONG_EPISODES)

    def require_room(self, attack: str, needs: dict[str, float]) -> None:
        """Refuse an attack whose problem, model and own `needs` do not fit together."""
        graph = self.graph
        entries = len(graph.features.data) + len(self.features.data) + 2 * graph.num_edges
        problem = NODE_OR_FEATURE_BYTES * sum(graph.features.shape) + ENTRY_BYTES * entries
        model = training_needs(graph, self.cfg.model, BELIEF_MODELS)
        # The models train before and after the search, never beside it.
        needs = max(needs, model, key=lambda each: sum(each.values()))
        needs = needs | {"use fewer features, nodes or edges": problem}
        require_room(attack, needs, overhead=ATTACK_OVERHEAD)

    def poison(self, plan: Plan) -> Injection:
        plan = broadcast_from_leader(plan)
        labels = np.where(self.cfg.labelled, self.graph.classes[np.asarray(plan.labels)], -1)
        return Injection(self.features, labels, np.asarray(plan.edges, np.int64))

    def problem(self) -> InjectionProblem:
        """The device's view. It trains the clean models, so it is built once, on first use."""
        return self._problem

    @functools.cached_property
    def clean_error(self) -> float:
        """The attacker's objective without any poison, as a rate."""
        logits = np.pad(self._clean_logits[0], ((0, 0), (0, 0), (0, self.budget.nodes)))
        return float(self.problem().objective.mean_error_rate(logits))

    def with_features(self, features: SparseRows) -> Self:
        """With other injected features, and the clean models that are already trained."""
        changed = dataclasses.replace(self, features=features)
        vars(changed)["_clean_logits"] = self._clean_logits
        return changed

    @functools.cached_property
    def _clean_logits(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Of models that learn the training labels, and of ones that learn the validation ones."""
        graph, model = self.graph, self.cfg.model
        keys = jax.random.split(jax.random.split(self.arena_key)[0], BELIEF_MODELS)
        from_train = trained_scores(keys, graph, model)
        if not isinstance(model, Model):
            return from_train, None  # a callback may be slow, or hold a split of its own
        swapped = graph.replace(idx_train=graph.idx_val, idx_val=graph.idx_train)
        return from_train, trained_scores(keys, swapped, model)

    @functools.cached_property
    def _problem(self) -> InjectionProblem:
        graph, cfg, budget = self.graph, self.cfg, self.budget
        if cfg.objective == "train_error":
            objective = Objective.train_error(graph, budget.nodes)
        else:
            objective = Objective.self_training(graph, *self._clean_logits, budget.nodes)
            objective = objective.balanced() if cfg.objective == "balanced" else objective
        blank = Plan(np.zeros((0, 2), int), np.zeros(budget.nodes, int))
        unlinked = inject(graph, self.poison(blank))
        model = cfg.model if trains_in_search(cfg.model) else Model()
        task = model.task(unlinked).replace(shortcuts=None)
        if cfg.evade:
            unlinked = unlinked.replace(edges=cfg.evade(blinded(unlinked)).edges)
            whole, task = task, model.task(unlinked).replace(shortcuts=None)
            # Padded back, so that every threshold shares one compiled search.
            task = padded(task, whole) if model.ignores_padding else task
        rng = host_rng(jax.random.split(self.arena_key)[1])
        surrogate = Surrogate.of(rng, unlinked, cfg.surrogate_penalty, cfg.temperature)
        first_labels = jnp.asarray(_first_labels(budget, np.asarray(objective.beliefs)))
        return InjectionProblem(
            task, objective, surrogate, jax.device_put(budget), first_labels, cfg.labelled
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
