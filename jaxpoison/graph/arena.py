"""What every attack sets up before it searches, and how it picks its poison afterwards."""

import dataclasses
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph.budget import Budget
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import GraphLike, as_graph
from jaxpoison.graph.data import Graph, SparseRows
from jaxpoison.graph.disguise import draw_disguise
from jaxpoison.graph.features import draw_features
from jaxpoison.graph.fitting import Model, trains_in_search
from jaxpoison.graph.groups import Groups
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.limits import limited
from jaxpoison.graph.objective import Goal
from jaxpoison.graph.padding import padded
from jaxpoison.graph.propagation import Edits
from jaxpoison.graph.surrogate import Surrogate
from jaxpoison.graph.task import Task
from jaxpoison.graph.victims import blinded, trained_scores, training_needs
from jaxpoison.memory import ATTACK_OVERHEAD, require_room
from jaxpoison.parallel.hosts import agreed, require_same
from jaxpoison.seeding import host_rng
from jaxpoison.storage.fingerprint import fingerprint

BELIEF_MODELS = 5  # as many as judge a poison by default, so that the two share compiled code
USUAL_BATCH = 8  # a CPU is fastest while a batch stays in its cache
# The most entries in one of the few dozen `[episodes, classes, nodes]` arrays of a step.
BATCH_NUMBERS = 2**24
# Steps times the numbers in each: about three minutes of learning on two cores. Short episodes are
# played more often, so they count as `FEWEST_STEPS`.
MOST_EXACT_WORK, FEWEST_STEPS = 5e7, 800
MOST_LONG_EPISODES = 4
# Bytes on the host and the device while an arena is built.
NODE_OR_FEATURE_BYTES, ENTRY_BYTES = 1200, 100


class Plan(struct.PyTreeNode):
    """A poison's edges, and labels as positions in `Graph.classes`."""

    edges: Any
    labels: Any


class Arena(struct.PyTreeNode):
    """The device's view of an attack: the graph with its injected nodes still unlinked."""

    task: Task
    goal: Goal
    surrogate: Surrogate
    budget: Budget
    first_labels: Array  # [classes, injected]: ways to label all injected nodes to one end
    labelled: bool = struct.field(pytree_node=False)

    def poisoned(self, edits: Edits, labels: Array) -> Task:
        """The task with these edges and injected labels."""
        if not self.labelled:
            return self.task.replace(edits=edits)
        train_labels = self.task.train_labels.at[-self.budget.nodes :].set(labels)
        return self.task.replace(edits=edits, train_labels=train_labels)

    def planned(self, plan: Plan) -> Task:
        return self.poisoned(self.task.adjacency.edits(plan.edges), plan.labels)

    def labels_by_size(self) -> np.ndarray:
        """The classes, largest first by the attacker's beliefs."""
        return np.argsort(-np.asarray(self.goal.beliefs).sum(axis=1), kind="stable")

    def random_labels(self, key: Array) -> Array:
        if self.budget.label_pool is not None:
            return jax.random.permutation(key, self.budget.label_pool)
        return jax.random.randint(key, (self.budget.nodes,), 0, self.task.num_classes)


@dataclasses.dataclass(frozen=True)
class Setup:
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
        rng, disguise = host_rng(feature_key), None
        if cfg.stealth:
            disguise = draw_disguise(rng, graph, budget.nodes, budget.edges)
            features = disguise.features
        else:
            features = draw_features(rng, graph.features.to_scipy(), budget.nodes, cfg.features)
        work = max(budget.edges, FEWEST_STEPS) * budget.real * len(graph.classes)
        is_large = work > MOST_EXACT_WORK
        if cfg.search == "grouped" or (cfg.search == "auto" and is_large and cfg.can_group):
            degree = disguise.degrees.max() if disguise else math.ceil(budget.edges / budget.nodes)
            budget = budget.replace(groups=Groups.deal(rng, budget.real, budget.nodes, degree))
        if cfg.stealth or cfg.evade:
            budget = limited(budget, graph, features, cfg, disguise)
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
        """Refuse an attack whose arena, model and own `needs` do not fit together."""
        graph = self.graph
        entries = len(graph.features.data) + len(self.features.data) + 2 * graph.num_edges
        arena = NODE_OR_FEATURE_BYTES * sum(graph.features.shape) + ENTRY_BYTES * entries
        model = training_needs(graph, self.cfg.model, BELIEF_MODELS)
        # The models train before and after the search, never beside it.
        needs = max(needs, model, key=lambda each: sum(each.values()))
        needs = needs | {"use fewer features, nodes or edges": arena}
        require_room(attack, needs, overhead=ATTACK_OVERHEAD)

    def poison(self, plan: Plan) -> Injection:
        plan = agreed(plan)
        labels = np.where(self.cfg.labelled, self.graph.classes[np.asarray(plan.labels)], -1)
        return Injection(self.features, labels, np.asarray(plan.edges, np.int64))

    def arena(self) -> Arena:
        graph, cfg, budget = self.graph, self.cfg, self.budget
        belief_key, basis_key = jax.random.split(self.arena_key)
        if cfg.objective == "train_error":
            goal = Goal.train_error(graph, budget.nodes)
        else:
            logits = trained_scores(jax.random.split(belief_key, BELIEF_MODELS), graph, cfg.model)
            goal = Goal.self_training(graph, logits, budget.nodes)
        blank = Plan(np.zeros((0, 2), int), np.zeros(budget.nodes, int))
        unlinked = inject(graph, self.poison(blank))
        model = cfg.model if trains_in_search(cfg.model) else Model()
        task = model.task(unlinked).replace(shortcuts=None)
        if cfg.evade:
            unlinked = unlinked.replace(edges=cfg.evade(blinded(unlinked)).edges)
            whole, task = task, model.task(unlinked).replace(shortcuts=None)
            # Padded back, so that every threshold shares one compiled search.
            task = padded(task, whole) if model.ignores_padding else task
        surrogate = Surrogate.of(host_rng(basis_key), unlinked, cfg)
        first_labels = jnp.asarray(_first_labels(budget, np.asarray(goal.beliefs)))
        return Arena(task, goal, surrogate, jax.device_put(budget), first_labels, cfg.labelled)


def _first_labels(budget: Budget, beliefs: np.ndarray) -> np.ndarray:
    """One label on all nodes or, if labels must keep their shares, one on nodes of one kind."""
    classes = len(beliefs)
    if budget.label_pool is None:
        return np.repeat(np.arange(classes, dtype=np.int32)[:, None], budget.nodes, axis=1)
    groups, kinds = budget.groups, np.empty(budget.nodes, int)
    for nodes in [np.arange(beliefs.shape[1])] if groups is None else groups.nodes:
        own = nodes[(budget.real <= nodes) & (nodes < beliefs.shape[1])] - budget.real
        kinds[own] = (budget.allowed[own] @ beliefs.take(nodes, axis=1, mode="clip").T).argmax(
            axis=1
        )
    places = np.argsort(np.argsort(kinds, kind="stable"))
    turns = np.linspace(0.25, 0.75, classes)[:, None] * budget.nodes
    return budget.label_pool[(places[None] + turns.astype(int)) % budget.nodes]
