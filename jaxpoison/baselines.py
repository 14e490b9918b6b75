"""The attacks that do not learn. All are called as `nipa.train` or `rata.train` is."""

from jaxpoison.graph.attacks.fga import fga
from jaxpoison.graph.attacks.greedy import greedy
from jaxpoison.graph.attacks.random import preferential, random
from jaxpoison.kg.attacks.criage import criage
from jaxpoison.kg.attacks.direct_add import direct_add
from jaxpoison.kg.attacks.greedy import greedy_facts
from jaxpoison.kg.attacks.random import random_facts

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
