"""The attacks that do not learn. All are called as `nipa.train` or `rata.train` is."""

from jaxpoison.baselines.descent import greedy
from jaxpoison.baselines.swapping import fga
from jaxpoison.baselines.wiring import preferential, random
from jaxpoison.kg.baselines import criage, direct_add, greedy_facts, random_facts

__all__ = [
    "criage",
    "direct_add",
    "fga",
    "greedy",
    "greedy_facts",
    "preferential",
    "random",
    "random_facts",
]
