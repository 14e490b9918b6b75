"""The default Q-head, users' networks, and trained weights: on disk, and checked for fit."""

import os
from collections.abc import Hashable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax import Array

from jaxpoison._utils.arrays import load_tree, save_tree
from jaxpoison._utils.errors import InputError, require

Policy = dict[str, Any]
KIND = "policy"


class Head(nn.Module):
    """A two-layer Q-head: W1 relu(W2 [context || candidate]), with biases.

    It maps a `[width]` context and `[actions, features]` candidates to `[actions]` Q-values, as
    must any Flax module that replaces it.

    Attributes:
        hidden: the width of the hidden layer.
        name, parent: as for any Flax module, which sets them.
    """

    hidden: int

    @nn.compact
    def __call__(self, context: Array, candidates: Array) -> Array:
        init = nn.initializers.lecun_normal()
        shared = nn.Dense(self.hidden, name="context")(context)
        own = self.param("candidate", init, (candidates.shape[1], self.hidden))
        output = self.param("output", nn.initializers.normal(self.hidden**-0.5), (self.hidden,))
        bias = self.param("bias", nn.initializers.zeros, ())
        # Splitting W2 means that the context's half is computed once, not once a candidate.
        return jax.vmap(lambda row: nn.relu(shared + row @ own) @ output + bias)(candidates)


def squash(gain: Array) -> Array:
    """Gains are heavy-tailed; compress them into inputs, keeping their order."""
    return gain * jax.lax.rsqrt(jax.lax.sqrt(1 + gain**2))


def save_policy(path: str | os.PathLike[str], policy: Policy) -> None:
    """Write a trained policy to a file, in full or not at all.

    Args:
        path: the `.npz` file to write.
        policy: the `policy` of a NIPA or RATA result. A network's code is not saved.
    """
    require(isinstance(policy, dict), f"policy must be a result's policy: {type(policy).__name__}")
    save_tree(path, KIND, policy)


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read the policy that `save_policy` wrote.

    Args:
        path: the `.npz` file.

    Returns:
        The Q-network's weights, for `nipa.attack`, `rata.attack` or `policy=`.
    """
    return load_tree(path, KIND)


def require_network(network: Any) -> None:
    """Raise unless it is None, a Flax module, or a `QNetwork` that also has `init`."""
    methods = ("init", "apply") if hasattr(network, "apply") else ("init", "encode", "values")
    is_instance = isinstance(network, Hashable) and not isinstance(network, type)
    require(
        network is None or (is_instance and all(hasattr(network, name) for name in methods)),
        "network must be a Flax module, or a hashable object with init, encode and values, "
        f"not {network!r}",
    )


def chosen_network(given: Any, built_in: type, hidden: int) -> Any:
    """A config's Q-network: `given`, or the built-in one, with `given` as its head if it is one."""
    return built_in(hidden, given) if given is None or hasattr(given, "apply") else given


def first_policy(
    key: Array, network: Any, problem: Any, given: Policy | None, advice: str
) -> Policy:
    """Fresh weights, or `given` once it is known to fit."""
    policy = network.init(key, problem) if given is None else given
    require(isinstance(policy, dict), f"a policy must be a dict, not {type(policy).__name__}")
    if given is not None:
        _require_fit(given, jax.eval_shape(network.init, key, problem), advice)
    return policy


def require_kind(policy: Any, attack: str, parts: set[str], hidden: int) -> None:
    """The checks that need no network, so that they can come before any training."""
    try:
        width = len(policy["heads"][0]["params"]["output"])
    except (KeyError, IndexError, TypeError):
        width = None
    require(
        width and set(policy) == parts, f"policy is not a {attack} policy of the default network"
    )
    require(width == hidden, f"the policy was trained with hidden={width}, not {hidden}")


def _require_fit(policy: Policy, fresh: Policy, advice: str) -> None:
    """Raise unless `policy` has the weights, finite and in the shapes, of `fresh`."""
    given, wanted = (
        {jax.tree_util.keystr(path): np.shape(leaf) for path, leaf in jax.tree.leaves_with_path(it)}
        for it in (policy, fresh)
    )
    for name in wanted | given:
        if given.get(name) != wanted.get(name):
            raise InputError(
                f"the policy does not fit: {advice}. Its {name} has shape {given.get(name)}, "
                f"where {wanted.get(name)} is needed"
            )
    weights = map(np.asarray, jax.tree.leaves(policy))
    sound = all(each.dtype == np.float32 and np.isfinite(each).all() for each in weights)
    require(sound, "the policy holds weights that are not finite single-precision numbers")
