"""The policy that ships with the package, and policies saved before the inputs grew."""

from importlib import resources
from typing import Any

import jax
import numpy as np

from jaxpoison.hdqn.network import Policy, load_policy
from jaxpoison.nipa.features import WIDTHS

# Chosen by the attacker's objective on synthetic graphs, Cora-ML, Citeseer and chameleon.
SHIPPED_DISCOUNT = 0.5
# Input features of each level's candidates in 0.4.0. They are the last ones of today's.
RELEASED_WIDTHS = 9, 12, 4


def shipped_policy(levels: int) -> Policy:
    """What `benchmarks/pretrain.py` learned on synthetic graphs, for so many levels."""
    with resources.as_file(resources.files("jaxpoison.nipa") / "policy.npz") as path:
        policy = load_policy(path)
    return policy | {"heads": policy["heads"][:levels]}


def upgraded(policy: Policy, fresh: Any) -> Policy:
    """`policy` with zero weights for the inputs that 0.4.0 lacked, if it is short of just those.

    It then gives the Q-values that it gave. `fresh` has the shapes that are needed.
    """
    added = np.subtract(WIDTHS, RELEASED_WIDTHS)
    heads = jax.tree.map(lambda weights: weights, policy["heads"])
    for level, (head, wanted) in enumerate(zip(heads, fresh["heads"], strict=False)):
        own, context = head["params"], head["params"]["context"]
        if len(own["candidate"]) + added[level] != len(wanted["params"]["candidate"]):
            return policy
        own["candidate"] = np.insert(own["candidate"], [0] * added[level], 0, axis=0)
        # A context is the state, and then the features of the earlier levels' choices.
        state = len(heads[0]["params"]["context"]["kernel"])
        places = np.repeat(state + np.cumsum((0, *RELEASED_WIDTHS))[:level], added[:level])
        context["kernel"] = np.insert(context["kernel"], places, 0, axis=0)
    return policy | {"heads": heads}
