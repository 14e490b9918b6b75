"""An injection attack on the device: what its episodes share, and the state of one."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxpoison.graph.attacks.budget import Budget
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.influence import Influence
from jaxpoison.graph.surrogate.linear import Linear, Surrogate
from jaxpoison.graph.surrogate.objective import Objective


class Plan(struct.PyTreeNode):
    """A poison's edges, and labels as positions in `Graph.classes`."""

    edges: Any
    labels: Any


class Smoothing(NamedTuple):
    """The surrogate's two settings that may differ from one episode to the next."""

    temperature: Any
    penalty: Any


class Start(struct.PyTreeNode):
    """How an episode begins: with some edges already placed, and its own smoothing."""

    plan: Plan  # its last edges are blank: they name the node after the last
    smoothing: Smoothing


class InjectionProblem(struct.PyTreeNode):
    """The device's view of an attack: the graph with its injected nodes still unlinked."""

    task: Task
    objective: Objective
    surrogate: Surrogate
    budget: Budget
    first_labels: Array  # [classes, injected]: the labellings from which episodes start
    labelled: bool = struct.field(pytree_node=False)

    def poisoned(self, edits: Edits, labels: Array) -> Task:
        """The task with these edges and injected labels."""
        if not self.labelled:
            return self.task.replace(edits=edits)
        train_labels = self.task.train_labels.at[-self.budget.nodes :].set(labels)
        return self.task.replace(edits=edits, train_labels=train_labels)

    def planned(self, plan: Plan) -> Task:
        return self.poisoned(self.task.adjacency.edits(plan.edges), plan.labels)

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing(self.surrogate.temperature, self.surrogate.penalty)

    def fresh_starts(self, labels: np.ndarray, factors: Smoothing = Smoothing(1, 1)) -> Start:
        """Episodes without edges, one for each row of `labels`, at `factors` times `smoothing`."""
        blank = np.full((len(labels), self.budget.edges, 2), len(self.task.adjacency.degree))
        own = np.float32([np.resize(it, len(labels)) for it in factors])
        own *= np.float32(self.smoothing)[:, None]
        return Start(Plan(blank.astype(np.int32), np.asarray(labels, np.int32)), Smoothing(*own))

    def seen_by(self, episode: Any) -> Self:
        """With the `smoothing` of an episode's start, state or finalist."""
        return self.replace(surrogate=self.surrogate.replace(**episode.smoothing._asdict()))

    def labels_by_size(self) -> np.ndarray:
        """The classes, largest first by the attacker's beliefs."""
        return np.argsort(-np.asarray(self.objective.beliefs).sum(axis=1), kind="stable")


class SearchState(struct.PyTreeNode):
    """An episode's edges and injected labels, and the surrogate's view of them."""

    edits: Edits
    labels: Array
    fit: Linear
    influence: Influence
    smoothing: Smoothing
    recent_reward: Array  # a mean of the last steps' rewards, which NIPA's agent reads

    @classmethod
    def of(
        cls, problem: InjectionProblem, edits: Edits, labels: Array, before: Self | None = None
    ) -> Self:
        """Fit from scratch, or on from `before`."""
        problem = problem.seen_by(before) if before else problem
        task, surrogate = problem.poisoned(edits, labels), problem.surrogate
        fit = surrogate.fit(task, before.fit if before else None)
        earlier = before.influence if before else None
        influence = Influence.of(surrogate, task, fit, problem.objective, earlier)
        return cls(edits, labels, fit, influence, problem.smoothing, jnp.zeros((), jnp.float32))

    @classmethod
    def first(cls, problem: InjectionProblem, start: Start) -> Self:
        edits = problem.task.adjacency.edits(start.plan.edges)
        return cls.of(problem.seen_by(start), edits, start.plan.labels)

    def partner_gains(
        self, problem: InjectionProblem, source: Array, nodes: Array | slice = slice(None)
    ) -> Array:
        """To first order, from linking `source` to each of `nodes`."""
        if not (model := problem.surrogate.model):
            return self.influence.edge_gains(self.edits, self.fit, source[None], nodes)[0]
        partners = jnp.arange(len(self.edits.degree))[nodes]
        pairs = jnp.stack(jnp.broadcast_arrays(source, partners), axis=1)
        aim = problem.objective, self.smoothing.temperature
        return model.gains(self.edits, pairs, jnp.zeros(len(pairs), bool), *aim)

    def outcome(self, problem: InjectionProblem) -> tuple[Plan, Array]:
        """The plan, and the errors that the surrogate expects of it."""
        errors = problem.objective.soft_errors(problem.surrogate.logits(self.fit))
        return Plan(self.edits.edges, self.labels), errors
