"""NIPA's decision process: pick an injected node, a partner for it, and its label."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan
from jaxpoison.graph.models import base
from jaxpoison.graph.models.base import quick_logits
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.influence import Influence
from jaxpoison.graph.surrogate.linear import Linear
from jaxpoison.hdqn import Options
from jaxpoison.nipa.config import Config, Reward, Step, Surrogate
from jaxpoison.nipa.features import Hints

RANDOM_START = -1


class State(struct.PyTreeNode):
    edits: Edits
    labels: Array
    fit: Linear | None
    influence: Influence | None
    logits: Array | None  # kept only for a user's reward
    errors: Array  # the objective, in nodes
    recent_reward: Array  # a running mean of recent rewards


class Situation(NamedTuple):
    """What replay keeps of a state. The edit log and labels are there only if a head reads them."""

    edges: Array | None
    labels: Array | None
    hints: Array


class Choices(NamedTuple):
    """Nodes or labels by number, with their hints."""

    ids: Array
    hints: Array


@dataclasses.dataclass(frozen=True)
class Rules:
    """The part of the config that shapes the compiled program."""

    surrogate: Surrogate
    reward: Reward
    smooth: bool
    choose_labels: bool
    hints: bool
    structure2vec: bool
    label_encoder: bool
    model: Any

    @classmethod
    def of(cls, cfg: Config) -> Self:
        names = {field.name for field in dataclasses.fields(cls)} - {
            "smooth",
            "model",
            "choose_labels",
        }
        return cls(
            smooth=cfg.objective == "self_training",
            choose_labels=cfg.picks_labels,
            model=None if cfg.surrogate == "linear" else cfg.model,
            **{name: getattr(cfg, name) for name in names},
        )


class Environment(struct.PyTreeNode):
    """An `hdqn.Problem`. An episode's start is a row of `first_labels`, or random labels."""

    problem: InjectionProblem
    rules: Rules = struct.field(pytree_node=False)

    @property
    def levels(self) -> int:
        return 3 if self.rules.choose_labels else 2

    @property
    def horizon(self) -> int:
        return self.problem.budget.edges

    def reset(self, key: Array, start: Array) -> State:
        label_key, refit_key = jax.random.split(key)
        edits = Edits.empty(self.problem.task.adjacency.degree, self.horizon)
        return self._refit(refit_key, edits, self.labels(label_key, start), None)

    def labels(self, key: Array, start: Array) -> Array:
        """The injected nodes' labels as an episode starts."""
        drawn = self.problem.random_labels(key)
        return jnp.where(start == RANDOM_START, drawn, self.problem.first_labels[start])

    def step(self, key: Array, state: State, chosen: tuple[Array, ...]) -> tuple[State, Array]:
        node, partner = chosen[:2]
        labels = state.labels.at[node].set(chosen[2]) if self.rules.choose_labels else state.labels
        source = self.problem.budget.real + node
        after = self._refit(key, state.edits.add(source, partner), labels, state)
        reward = after.errors - state.errors
        if self.rules.reward == "sign":
            reward = jnp.where(reward > 0, 1.0, -1.0)
        elif callable(self.rules.reward):
            before, now = (jnp.asarray(each.logits).T for each in (state, after))
            step = Step(reward, before, now, source, partner, labels[node])
            reward = jnp.asarray(self.rules.reward(step), jnp.float32)
            require(reward.ndim == 0, f"reward must return one number, not {list(reward.shape)}")
        return after.replace(recent_reward=0.9 * state.recent_reward + 0.1 * reward), reward

    def _refit(self, key: Array, edits: Edits, labels: Array, before: State | None) -> State:
        rules, surrogate, objective = self.rules, self.problem.surrogate, self.problem.objective
        task, fit, influence = self.problem.poisoned(edits, labels), None, None
        if rules.hints or rules.surrogate == "linear":
            fit = surrogate.fit(task, before.fit if before else None)
            logits = surrogate.logits(fit)
            if rules.hints:
                influence = Influence.of(
                    surrogate, task, fit, objective, before.influence if before else None
                )
        if rules.surrogate == "gcn":
            logits = rules.model.logits(base.fit(key, task, rules.model), task)
        elif rules.surrogate == "model":
            logits = quick_logits(task, rules.model)
        errors = objective.soft_errors(logits) if rules.smooth else objective.errors(logits)
        if influence and rules.smooth and rules.surrogate == "linear":
            # Otherwise part of each action's effect would be paid out as later steps' rewards.
            errors += influence.shortfall
        kept = logits if callable(rules.reward) else None
        recent_reward = jnp.zeros((), jnp.float32)
        return State(edits, labels, fit, influence, kept, errors, recent_reward)

    def finish(self, state: State) -> tuple[tuple[Plan, Array], Array]:
        plan = Plan(state.edits.edges, state.labels)
        return (plan, state.errors / self.problem.objective.size), jnp.zeros((), jnp.float32)

    def situation(self, state: State) -> Situation:
        left = self.horizon - state.edits.count
        hints = jnp.stack(
            [left / self.horizon, jnp.minimum(left / 20, 1), jnp.arcsinh(state.recent_reward)]
        )
        return Situation(
            state.edits.edges if self.rules.structure2vec else None,
            state.labels if self.rules.label_encoder else None,
            hints if self.rules.hints else hints[:0],
        )

    def options(self, state: State, chosen: tuple[Array, ...]) -> Options:
        budget, task, hints = self.problem.budget, self._task(state), None
        if state.fit and state.influence:
            hints = Hints(self.problem, task, state.fit, state.influence, state.labels)

        def choices(first: int, count: int, table: Array | None) -> Choices:
            table = jnp.zeros((count, 0), jnp.float32) if table is None else table
            return Choices(first + jnp.arange(count), table)

        sources = choices(budget.real, budget.nodes, hints.sources() if hints else None)
        if not chosen:
            return Options(None, sources, budget.room(state.edits) > 0)
        node = chosen[0]
        source, label = sources.ids[node], state.labels[node]
        given = Choices(source, sources.hints[node])
        partners = choices(
            0, budget.real + budget.nodes, hints.partners(source, label) if hints else None
        )
        if len(chosen) == 1:
            return Options(given, partners, budget.partners(state.edits, source))
        given = Choices(source, jnp.concatenate([given.hints, partners.hints[chosen[1]]]))
        labels = choices(
            0, task.num_classes, hints.labels(source, label, chosen[1]) if hints else None
        )
        return Options(given, labels, budget.open_labels(state.labels, node, task.num_classes))

    def _task(self, state: State) -> Task:
        return self.problem.task.replace(edits=state.edits)
