"""Node injection attacks to compare NIPA with. All are called as `nipa.train` is."""

from jaxpoison.baselines.descent import greedy
from jaxpoison.baselines.swapping import fga
from jaxpoison.baselines.wiring import preferential, random

__all__ = ["fga", "greedy", "preferential", "random"]
