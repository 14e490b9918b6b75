"""The agent's state, and one update of it from replay."""

from typing import Self

import jax
import optax
from flax import struct
from jax import Array

from jaxpoison.hdqn.config import Config
from jaxpoison.hdqn.loss import Transition, transition_loss
from jaxpoison.hdqn.problem import Problem, PyTree, QNetwork
from jaxpoison.hdqn.replay import Replay


def _optimiser(cfg: Config) -> optax.GradientTransformation:
    # Flattening makes the update one kernel, not several for each weight array.
    return optax.flatten(optax.adam(cfg.learning_rate))


class Learner(struct.PyTreeNode):
    params: PyTree
    target_params: PyTree
    optimiser_state: optax.OptState
    replay: Replay

    @classmethod
    def create(cls, params: PyTree, example: Transition, cfg: Config) -> Self:
        replay = Replay.empty(example, cfg.replay_capacity)
        return cls(params, params, _optimiser(cfg).init(params), replay)

    def remember(self, transitions: Transition, valid: Array) -> Self:
        return self.replace(replay=self.replay.add(transitions, valid))

    def update(
        self, key: Array, problem: Problem, network: QNetwork, cfg: Config
    ) -> tuple[Self, Array]:
        """One gradient step on a minibatch; also returns its loss."""
        batch = self.replay.sample(key, cfg.minibatch)

        def loss(params: PyTree) -> Array:
            losses = jax.vmap(
                lambda transition: transition_loss(
                    params, self.target_params, problem, network, cfg.discount, transition
                )
            )(batch)
            return losses.mean() * (self.replay.size > 0)

        value, grads = jax.value_and_grad(loss)(self.params)
        updates, optimiser_state = _optimiser(cfg).update(grads, self.optimiser_state)
        params = optax.apply_updates(self.params, updates)
        due = optax.tree.get(optimiser_state, "count") % cfg.target_period == 0
        target_params = optax.tree.where(due, params, self.target_params)
        return type(self)(params, target_params, optimiser_state, self.replay), value
