"""The NIPA paper's state representation (Eq. 11 and 12) and heads (Eq. 13, 15 and 17)."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxpoison.graph.models.task import Task
from jaxpoison.hdqn import Head, Options
from jaxpoison.nipa.environment import RANDOM_START, Environment, Situation

LABEL_LEVEL = 2


class Encoding(NamedTuple):
    state: Array
    nodes: Array | None  # e(v) for every node
    labels: Array | None  # e(T) for every class


class Structure2Vec(nn.Module):
    """One round of mean-field embedding on the poisoned graph."""

    hidden: int

    @nn.compact
    def __call__(self, task: Task, edges: Array) -> Array:
        init = nn.initializers.glorot_uniform()
        weights = self.param("features", init, (self.hidden, task.features.shape[0]))
        own = weights @ task.features + self.param("bias", nn.initializers.zeros, (self.hidden, 1))
        edits = task.adjacency.edits(edges)
        messages = nn.Dense(self.hidden, kernel_init=init)(nn.relu(own).T).T
        return nn.relu(own + task.adjacency.neighbour_sum(edits, messages) / edits.degree[None]).T


class Encoder(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, task: Task, situation: Situation) -> Encoding:
        state, nodes, labels = [situation.features], None, None
        if situation.edges is not None:
            nodes = Structure2Vec(self.hidden)(task, situation.edges)
            state.append(nodes.mean(axis=0))
        if situation.labels is not None:
            code = jax.nn.one_hot(situation.labels, task.num_classes).ravel()
            for _ in range(2):
                code = nn.relu(nn.Dense(self.hidden)(code))
            state.append(code)
            labels = jnp.eye(task.num_classes)
        return Encoding(jnp.concatenate(state), nodes, labels)


def _head_inputs(level: int, encoding: Encoding, options: Options) -> tuple[Array, Array]:
    context, candidates = [encoding.state], [options.candidates.features]
    if options.given is not None:
        context.append(options.given.features)
        if encoding.nodes is not None:
            context.append(encoding.nodes[options.given.ids])
    embeddings = encoding.labels if level == LABEL_LEVEL else encoding.nodes
    if embeddings is not None:
        candidates.append(embeddings[options.candidates.ids])
    return jnp.concatenate(context), jnp.hstack(candidates)


@dataclasses.dataclass(frozen=True)
class Network:
    """NIPA's `hdqn.QNetwork`: one encoder under a head for each level.

    Attributes:
        hidden: the width of the encoders and of the default head.
        head: a Flax module to use in place of `hdqn.Head`. Each level gets its own weights.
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
        state = env.reset(key, jnp.array(RANDOM_START))
        encoder_key, *head_keys = jax.random.split(key, env.levels + 1)
        encoding, encoder = Encoder(self.hidden).init_with_output(
            encoder_key, env.problem.task, env.situation(state)
        )
        heads = []
        for level, head_key in enumerate(head_keys):
            options = env.options(state, (jnp.array(0),) * level)
            heads.append(self._head.init(head_key, *_head_inputs(level, encoding, options)))
        return {"encoder": encoder, "heads": heads}

    def encode(self, params: Any, env: Environment, situation: Situation) -> Any:
        """Do the work that all levels share.

        Args:
            params: the weights.
            env: the environment.
            situation: from `Environment.situation`.

        Returns:
            The encoding that `values` takes.
        """
        return Encoder(self.hidden).apply(params["encoder"], env.problem.task, situation)

    def values(self, params: Any, level: int, encoding: Encoding, options: Options) -> Any:
        """Score one level's candidates.

        Args:
            params: the weights.
            level: the level, from 0.
            encoding: from `encode`.
            options: from `Environment.options`.

        Returns:
            `[actions]` Q-values.
        """
        inputs = _head_inputs(level, encoding, options)
        return self._head.apply(params["heads"][level], *inputs)
