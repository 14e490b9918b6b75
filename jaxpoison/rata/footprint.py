"""About how much memory RATA's search takes."""

from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.footprint import pool_size
from jaxpoison.rata.config import Config

MOST_TARGETS_AT_ONCE = 128
HINTS = 16  # numbers for each candidate


def search_needs(kg: KnowledgeGraph, cfg: Config, targets: int) -> dict[str, float]:
    """Bytes, by the setting that would shrink them."""
    pool, learning = pool_size(kg, cfg, targets), cfg.learning
    pool, batch = cfg.shortlist or pool, min(targets, MOST_TARGETS_AT_ONCE)
    transition = HINTS * (min(learning.shortlist or pool, pool) + 32)
    numbers = {
        "lower shortlist or targets": pool * (64 * targets + batch * (64 + cfg.hidden)),
        "lower episodes or targets": 3 * cfg.episodes * targets * (cfg.most_facts + 3),
        "lower most_facts": 3 * batch * cfg.most_facts * transition,
        "lower learning.replay_capacity": 2 * learning.replay_capacity * transition,
        "lower learning.minibatch": learning.minibatch * transition * cfg.hidden // 4,
    }
    return {advice: 4.0 * count for advice, count in numbers.items()}
