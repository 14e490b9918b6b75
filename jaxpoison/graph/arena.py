"""What every attack sets up before it searches, and how it picks its poison afterwards."""

import dataclasses
from typing import Self

import jax
import jraph
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.errors import require
from jaxpoison.graph import gcn
from jaxpoison.graph.budget import Budget
from jaxpoison.graph.config import AttackConfig
from jaxpoison.graph.convert import as_graph
from jaxpoison.graph.data import Graph, SparseRows
from jaxpoison.graph.features import draw_features
from jaxpoison.graph.injection import Injection, inject
from jaxpoison.graph.objective import Goal
from jaxpoison.graph.propagation import Edits
from jaxpoison.graph.surrogate import Surrogate
from jaxpoison.seeding import host_rng

BELIEF_MODELS = 4
# The most entries in one of the few dozen `[episodes, classes, nodes]` arrays of a step.
BATCH_NUMBERS = 2**24


class Plan(struct.PyTreeNode):
    """A poison on the device: its edges, and labels as positions in `Graph.classes`."""

    edges: Array
    labels: Array


class Arena(struct.PyTreeNode):
    """The device's view of an attack: the graph with its injected nodes still unlinked."""

    task: gcn.Task
    goal: Goal
    surrogate: Surrogate
    budget: Budget = struct.field(pytree_node=False)

    def poisoned(self, edits: Edits, labels: Array) -> gcn.Task:
        """The task with these edges and injected labels."""
        train_labels = self.task.train_labels.at[-self.budget.nodes :].set(labels)
        return self.task.replace(edits=edits, train_labels=train_labels)

    def planned(self, plan: Plan) -> gcn.Task:
        return self.poisoned(self.task.adjacency.edits(plan.edges), plan.labels)

    def labels_by_size(self) -> np.ndarray:
        """The classes, largest first by the attacker's beliefs."""
        return np.argsort(-np.asarray(self.goal.beliefs).sum(axis=1), kind="stable")

    def random_labels(self, key: Array) -> Array:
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
    def of(cls, key: Array, graph: Graph | jraph.GraphsTuple, cfg: AttackConfig) -> Self:
        graph = as_graph(graph)
        require(len(graph.classes) > 1, "the training and validation nodes hold only one class")
        budget = Budget.of(graph, cfg)
        feature_key, *keys = jax.random.split(key, 4)
        real = graph.features.to_scipy()
        features = draw_features(host_rng(feature_key), real, budget.nodes, cfg.features)
        return cls(graph, cfg, budget, SparseRows.of(features), *keys)

    @property
    def batch(self) -> int:
        """How many episodes the device plays well side by side."""
        # A CPU is fastest while a batch stays in its cache; an accelerator needs width.
        usual = 8 if jax.default_backend() == "cpu" else 128
        numbers = len(self.graph.classes) * max(self.graph.features.shape)
        return max(min(usual, BATCH_NUMBERS // numbers), 1)

    def poison(self, plan: Plan) -> Injection:
        labels = self.graph.classes[np.asarray(plan.labels)]
        return Injection(self.features, labels, np.asarray(plan.edges, np.int64))

    def arena(self) -> Arena:
        graph, cfg, budget = self.graph, self.cfg, self.budget
        belief_key, basis_key = jax.random.split(self.arena_key)
        clean = gcn.Task.of(graph)
        if cfg.objective == "train_error":
            goal = Goal.train_error(clean, budget.nodes)
        else:
            logits = gcn.fit_logits(jax.random.split(belief_key, BELIEF_MODELS), clean, cfg.model)
            goal = Goal.self_training(clean, logits, budget.nodes)
        labels = np.full(budget.nodes, graph.classes[0])
        unlinked = inject(graph, Injection(self.features, labels, np.zeros((0, 2), np.int64)))
        surrogate = Surrogate.of(host_rng(basis_key), unlinked, cfg)
        return Arena(gcn.Task.of(unlinked), goal, surrogate, budget)
