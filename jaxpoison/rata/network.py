"""The head, relation and tail Q-networks of the RATA paper's Eq. 2 to 4."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.hdqn import Head, Options
from jaxpoison.rata.environment import Environment


@dataclasses.dataclass(frozen=True)
class Network:
    """RATA's `hdqn.QNetwork`. A Q-value is the state's value plus the choice's advantage.

    Attributes:
        hidden: the width of the state's value network and of the default head.
        head: a Flax module for the advantages, in place of `hdqn.Head`. Each level gets its own
            weights.
    """

    hidden: int = 32
    head: Any = None

    @property
    def _head(self) -> Any:
        return Head(self.hidden) if self.head is None else self.head

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: Array, env: Environment) -> dict[str, Any]:
        """Draw fresh weights.

        Args:
            key: a random key.
            env: the environment, which sets the shapes.

        Returns:
            The weights: an untrained policy.
        """
        state, first = env.reset(key, jnp.array(0)), jnp.array(0)
        situation, (state_key, *keys) = env.situation(state), jax.random.split(key, env.levels + 1)
        heads = [
            self._head.init(key, *_inputs(situation, env.options(state, (first,) * level)))
            for level, key in enumerate(keys)
        ]
        return {
            "state": Head(self.hidden).init(state_key, situation, jnp.ones((1, 1))),
            "heads": heads,
        }

    def encode(self, params: Any, problem: Environment, situation: Array) -> tuple[Array, Any]:
        """Do the work that all levels share.

        Args:
            params: the weights.
            problem: the environment.
            situation: from `Environment.situation`.

        Returns:
            The encoding that `values` takes.
        """
        return situation, Head(self.hidden).apply(params["state"], situation, jnp.ones((1, 1)))

    def values(self, params: Any, level: int, encoding: Any, options: Options) -> Any:
        """Score one level's candidates.

        Args:
            params: the weights.
            level: the level, from 0.
            encoding: from `encode`.
            options: from `Environment.options`.

        Returns:
            `[actions]` Q-values.
        """
        situation, state_value = encoding
        return state_value + self._head.apply(params["heads"][level], *_inputs(situation, options))


def _inputs(situation: Array, options: Options) -> tuple[Array, Array]:
    context = situation if options.given is None else jnp.concatenate([situation, options.given])
    return context, options.candidates
