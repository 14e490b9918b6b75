"""The head, relation and tail Q-networks of Eq. 2 to 4."""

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
    """An `hdqn.QNetwork`. Each level's value is the state's own, plus the choice's advantage."""

    hidden: int

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: Array, env: Environment) -> dict[str, Any]:
        state, first = env.reset(key, jnp.array(0)), jnp.array(0)
        situation, (state_key, *keys) = env.situation(state), jax.random.split(key, env.levels + 1)
        heads = [
            Head(self.hidden).init(key, *_inputs(situation, env.options(state, (first,) * level)))
            for level, key in enumerate(keys)
        ]
        return {
            "state": Head(self.hidden).init(state_key, situation, jnp.ones((1, 1))),
            "heads": heads,
        }

    def encode(self, params: Any, problem: Environment, situation: Array) -> tuple[Array, Any]:
        return situation, Head(self.hidden).apply(params["state"], situation, jnp.ones((1, 1)))

    def values(self, params: Any, level: int, encoding: Any, options: Options) -> Any:
        situation, worth = encoding
        return worth + Head(self.hidden).apply(params["heads"][level], *_inputs(situation, options))


def _inputs(situation: Array, options: Options) -> tuple[Array, Array]:
    context = situation if options.given is None else jnp.concatenate([situation, options.given])
    return context, options.candidates
