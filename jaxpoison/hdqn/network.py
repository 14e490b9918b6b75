"""A Q-head, and a trained network's weights: on disk, and checked against their network."""

import os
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
    """W1 relu(W2 [context || candidate]), with biases."""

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


def save_policy(path: str | os.PathLike[str], policy: Policy) -> None:
    """Write the `policy` of a NIPA or RATA result to `path`, in full or not at all."""
    require(isinstance(policy, dict), f"policy must be a result's policy: {type(policy).__name__}")
    save_tree(path, KIND, policy)


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """The policy that `save_policy` wrote."""
    return load_tree(path, KIND)


def require_kind(policy: Any, attack: str, parts: set[str], hidden: int) -> None:
    """The checks that need no network, so that they can come before any training."""
    try:
        width = len(policy["heads"][0]["params"]["output"])
    except (KeyError, IndexError, TypeError):
        width = None
    require(width and set(policy) == parts, f"policy is not a {attack} policy")
    require(width == hidden, f"the policy was trained with hidden={width}, not {hidden}")


def require_fit(policy: Policy, fresh: Policy, advice: str) -> None:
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
