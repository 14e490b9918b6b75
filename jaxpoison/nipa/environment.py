"""NIPA's decision process: pick an injected node, a partner for it, and its label."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxpoison._utils.drivers import driver
from jaxpoison._utils.errors import require
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.perturbation import Injection
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState, Start
from jaxpoison.graph.data import validation
from jaxpoison.graph.data.convert import GraphLike
from jaxpoison.graph.models.train import quick_logits
from jaxpoison.graph.ops.propagation import Edits
from jaxpoison.graph.surrogate.influence import Influence
from jaxpoison.hdqn import Options
from jaxpoison.nipa.config import Config, Reward, Step, Surrogate, require_config
from jaxpoison.nipa.features import Features

RANDOM_START = -1
# Set by hand for two input features: the steps that count as the end of an episode, and the weights
# of a running mean over about ten rewards.
LAST_STEPS, OLD_REWARDS, NEW_REWARD = 20, 0.9, 0.1


class State(SearchState):
    """Its `fit` and `influence` are None unless the rules read them."""

    logits: Array | None  # kept only for a user's reward
    errors: Array  # the objective, in nodes


class Situation(NamedTuple):
    """What replay keeps of a state. The edit log and labels are there only if a head reads them."""

    edges: Array | None
    labels: Array | None
    features: Array


class Choices(NamedTuple):
    """Nodes or labels by number, with their features."""

    ids: Array
    features: Array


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
        smooth = cfg.objective != "train_error"
        model = None if cfg.surrogate == "linear" else cfg.model
        inputs = cfg.hints, cfg.structure2vec, cfg.label_encoder
        return cls(cfg.surrogate, cfg.reward, smooth, cfg.picks_labels, *inputs, model)


class Environment(struct.PyTreeNode):
    """Node injection as an `hdqn.Problem`. Build one with `Environment.create`.

    An action is an injected node (numbered from 0), a partner (any node's number) and a label (a
    position in `Graph.classes`). `reset`, `options`, `step` and `finish` are pure and written for
    one episode, so they work under `jit`, `vmap` and `scan`. `step` does not check its action.

    Attributes:
        problem: the graph, the budget and the surrogate, on the device.
        rules: the settings that shape the compiled program.
        to_poison: the host function behind `poison`.

    Example:
        >>> env = jaxpoison.nipa.Environment.create(key, graph)
        >>> def first_legal(state, key):
        ...     chosen = ()
        ...     for _ in range(env.levels):
        ...         chosen += (env.options(state, chosen).legal.argmax(),)
        ...     return env.step(key, state, chosen)
        >>> keys = jax.random.split(key, env.horizon)
        >>> state, rewards = jax.lax.scan(first_legal, jax.jit(env.reset)(key), keys)
        >>> len(env.poison(state).edges) == env.horizon
        True
    """

    problem: InjectionProblem
    rules: Rules = struct.field(pytree_node=False)
    to_poison: Callable[[Plan], Injection] | None = struct.field(
        pytree_node=False, default=None, repr=False
    )

    @classmethod
    @driver
    def create(cls, key: Array, graph: GraphLike, cfg: Config = Config()) -> Self:
        """Build the environment in which `nipa.train` searches, given the same arguments.

        It refits after every edge, whatever `cfg.search` says.

        Args:
            key: a random key, which draws the injected features and trains the clean models.
            graph: the clean graph.
            cfg: the threat model, surrogate and reward.

        Returns:
            The environment.
        """
        require_config(cfg)
        context = AttackContext.of(key, graph, dataclasses.replace(cfg, search="exact"))
        context.require_room("the environment", {})
        return cls(context.problem(), Rules.of(cfg), context.poison)

    @driver
    def poison(self, state: State) -> Injection:
        """Turn a finished episode into a poison.

        Args:
            state: one episode's state after `horizon` steps.

        Returns:
            The injected nodes, with their labels and edges.
        """
        is_finished = state.edits.count.shape == () and state.edits.count == self.horizon
        require(is_finished, f"state must be one episode's, after exactly {self.horizon} steps")
        validation.in_range("the episode's labels", state.labels, self.problem.task.num_classes)
        assert self.to_poison, "the environment must come from Environment.create"
        return self.to_poison(Plan(state.edits.edges, state.labels))

    @property
    def levels(self) -> int:
        """Choices in one action: 3, or 2 if the agent sets no labels."""
        return 3 if self.rules.choose_labels else 2

    @property
    def horizon(self) -> int:
        """Steps in an episode: the edge budget."""
        return self.problem.budget.edges

    def reset(self, key: Array, start: Array | int | Start = RANDOM_START) -> State:
        """Start an episode.

        Args:
            key: a random key.
            start: the position of the class that all injected nodes start with, or -1 for random
                labels. Under stealth it picks one arrangement of the allowed labels. Or, as
                `train` gives it, a plan to complete and the surrogate's temperature and penalty.

        Returns:
            The first state.
        """
        label_key, refit_key = jax.random.split(key)
        if isinstance(start, Start):
            edits = self.problem.task.adjacency.edits(start.plan.edges)
            own = self.replace(problem=self.problem.seen_by(start))
            return own._refit(refit_key, edits, start.plan.labels, None)
        edits = Edits.empty(self.problem.task.adjacency.degree, self.horizon)
        return self._refit(refit_key, edits, self.labels(label_key, start), None)

    def labels(self, key: Array, start: Array | int) -> Array:
        """Draw the injected nodes' first labels.

        Args:
            key: a random key.
            start: as in `reset`.

        Returns:
            `[injected]` positions in `Graph.classes`.
        """
        budget, classes = self.problem.budget, self.problem.task.num_classes
        if budget.label_pool is None:
            drawn = jax.random.randint(key, (budget.nodes,), 0, classes)
        else:
            drawn = jax.random.permutation(key, budget.label_pool)
        return jnp.where(start == RANDOM_START, drawn, self.problem.first_labels[start])

    def step(self, key: Array, state: State, chosen: tuple[Array, ...]) -> tuple[State, Array]:
        """Add one edge, set its injected end's label, and refit the surrogate.

        Args:
            key: a random key.
            state: the current state.
            chosen: a legal choice for each level.

        Returns:
            The next state and the reward.
        """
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
        recent_reward = OLD_REWARDS * state.recent_reward + NEW_REWARD * reward
        return after.replace(recent_reward=recent_reward), reward

    def _refit(self, key: Array, edits: Edits, labels: Array, before: State | None) -> State:
        problem = self.problem.seen_by(before) if before else self.problem
        rules, surrogate, objective = self.rules, problem.surrogate, problem.objective
        task = problem.poisoned(edits, labels)
        fit: Any = before.fit if before else None
        influence: Any = before.influence if before else None
        if rules.hints or rules.surrogate == "linear":
            fit = surrogate.fit(task, fit)
            logits = surrogate.logits(fit)
            if rules.hints:
                influence = Influence.of(surrogate, task, fit, objective, influence)
        if rules.surrogate == "gcn":
            logits = rules.model.logits(rules.model.fit(key, task), task)
        elif rules.surrogate == "model":
            logits = quick_logits(task, rules.model)
        errors = objective.soft_errors(logits) if rules.smooth else objective.errors(logits)
        if influence and rules.smooth and rules.surrogate == "linear":
            # Otherwise part of each action's effect would be paid out as later steps' rewards.
            errors += influence.shortfall
        kept = logits if callable(rules.reward) else None
        zero = jnp.zeros((), jnp.float32)
        return State(edits, labels, fit, influence, problem.smoothing, zero, kept, errors)

    def finish(self, state: State) -> tuple[tuple[Plan, Array], Array]:
        """End an episode.

        Args:
            state: its last state.

        Returns:
            The edges and labels, paired with the surrogate's error rate; and a final reward of 0.
        """
        plan, errors = Plan(state.edits.edges, state.labels), state.errors
        if self.rules.surrogate == "linear" and self.rules.smooth:
            errors = state.outcome(self.problem)[1]  # at one temperature for all episodes
        return (plan, errors / self.problem.objective.size), jnp.zeros((), jnp.float32)

    def situation(self, state: State) -> Situation:
        """Observe a state.

        Args:
            state: the current state.

        Returns:
            `features` of the episode's progress; and `edges` and `labels`, if an encoder is on.
        """
        left = self.horizon - state.edits.count
        progress = left / self.horizon, jnp.minimum(left / LAST_STEPS, 1)
        features = jnp.stack([*progress, jnp.arcsinh(state.recent_reward)])
        return Situation(
            state.edits.edges if self.rules.structure2vec else None,
            state.labels if self.rules.label_encoder else None,
            features if self.rules.hints else features[:0],
        )

    def options(self, state: State, chosen: tuple[Array, ...] = ()) -> Options:
        """List the actions at level `len(chosen)`.

        Args:
            state: the current state.
            chosen: this step's choices at the earlier levels.

        Returns:
            The candidates' features, and `legal`, the action mask.
        """
        budget, classes = self.problem.budget, self.problem.task.num_classes
        chosen = tuple(map(jnp.asarray, chosen))
        features = Features(self.problem.seen_by(state), state)

        def choices(first: int, count: int, describe: Callable, *about: Array) -> Choices:
            table = describe(*about) if self.rules.hints else jnp.zeros((count, 0), jnp.float32)
            return Choices(first + jnp.arange(count), table)

        unit = features.unit if self.rules.hints and self.rules.reward == "change" else None
        sources = choices(budget.real, budget.nodes, features.sources)
        if not chosen:
            return Options(None, sources, budget.room(state.edits) > 0, unit)
        node = chosen[0]
        source, label = sources.ids[node], state.labels[node]
        given = Choices(source, sources.features[node])
        if len(chosen) == 1:
            partners = choices(0, budget.real + budget.nodes, features.partners, source, label)
            return Options(given, partners, budget.partners(state.edits, source), unit)
        # Only this partner's row: XLA would not see that the level before made the whole table.
        partner = choices(0, 1, features.partners, source, label, chosen[1][None])
        given = Choices(source, jnp.concatenate([given.features, partner.features[0]]))
        labels = choices(0, classes, features.labels, source, label, chosen[1])
        return Options(given, labels, budget.open_labels(state.labels, node, classes), unit)
