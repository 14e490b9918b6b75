"""What RATA returns."""

import dataclasses

import numpy as np

from jaxpoison.hdqn.policies import Policy
from jaxpoison.kg.additions import AttackResult
from jaxpoison.kg.victim import Victim


@dataclasses.dataclass(frozen=True)
class History:
    """`[episodes, targets]` arrays, in the order of play.

    Attributes:
        gain: how far the oracle's score of the target moved the wanted way.
        returns: the final reward.
        facts: how many facts the episode added.
    """

    gain: np.ndarray
    returns: np.ndarray
    facts: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Result(AttackResult):
    """The poison, with the agent that found it.

    Attributes:
        expected_gain: the oracle's estimate for each target's poison.
        policy: the Q-networks' parameters, which `attack` can use on other targets.
        stand_in: the second clean model, which the oracle refitted.
        steps: facts added, over all episodes.
        search_seconds: the time that they took, without compilation.
    """

    expected_gain: np.ndarray
    policy: Policy
    stand_in: Victim
    history: History
    steps: int
    search_seconds: float
