"""One batch of episodes, by the exact or by the grouped search."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from tqdm import tqdm

from jaxpoison import hdqn
from jaxpoison._utils.checkpoints import Checkpoint, Folder
from jaxpoison.graph.attacks import grouped_search
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import InjectionProblem, Plan, SearchState, Start
from jaxpoison.hdqn.acting import decide
from jaxpoison.hdqn.network import Policy
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.environment import Environment, Rules


class Agent(NamedTuple):
    env: Environment
    network: hdqn.QNetwork
    policy: Policy


class Episodes(NamedTuple):
    """Arrays by episode."""

    plans: Plan
    objective: np.ndarray
    returns: np.ndarray
    epsilon: np.ndarray
    loss: np.ndarray


class ExactPlayer:
    """Refits the surrogate and updates the agent after every edge."""

    def __init__(
        self, context: AttackContext, cfg: Config, agent: Agent, bar: tqdm, checkpoint: Folder
    ) -> None:
        self._saved, self._bar = Checkpoint(checkpoint, "nipa", context, cfg, agent.policy), bar
        self._trainer = hdqn.Trainer(*agent, cfg.learning, self._saved)
        self.seconds = 0.0

    @property
    def policy(self) -> Policy:
        return self._trainer.params

    def play(self, key: Array, starts: Start, steps: int, epsilons: np.ndarray) -> Episodes:
        with self._saved:
            batch = self._trainer.play(key, starts, epsilons, self._bar.update, True, steps=steps)
        self.seconds = self._saved.run_seconds
        (plans, objective), loss = batch.outcomes, np.full_like(epsilons, batch.loss)
        return Episodes(plans, objective, batch.returns, epsilons, loss)


class _PolicyChooser(struct.PyTreeNode):
    """A `grouped_search.Chooser` that follows a policy, without exploration."""

    policy: Policy
    rules: Rules = struct.field(pytree_node=False)
    network: hdqn.QNetwork = struct.field(pytree_node=False)

    def __call__(self, problem: InjectionProblem, now: SearchState) -> tuple[Array, ...]:
        env, key = Environment(problem, self.rules), jax.random.key(0)
        chosen, _ = decide(key, env, self.network, self.policy, now, jnp.zeros(()), 1)
        return chosen if self.rules.choose_labels else (*chosen, now.labels[chosen[0]])


class GroupedPlayer:
    """Places several edges between refits, and neither explores nor learns."""

    def __init__(
        self, context: AttackContext, cfg: Config, agent: Agent, bar: tqdm, checkpoint: Folder
    ) -> None:
        self.policy, self.seconds = agent.policy, 0.0
        self._choose = _PolicyChooser(agent.policy, agent.env.rules, agent.network)
        self._context, self._bar = context, bar
        self._stage: Any = checkpoint, "grouped", context, cfg, agent.policy

    def play(self, key: Array, starts: Start, steps: int, epsilons: np.ndarray) -> Episodes:
        saved, problem = Checkpoint(*self._stage, starts), self._context.problem()
        plans, errors = grouped_search.play(problem, self._choose, starts, saved, self._bar)
        self.seconds += saved.run_seconds
        objective = errors / float(problem.objective.size)
        return Episodes(plans, objective, *np.zeros((3, len(objective)), np.float32))
