"""About how much memory NIPA's search takes."""

from jaxpoison.graph.arena import Setup
from jaxpoison.graph.fitting import Model
from jaxpoison.nipa.config import Config
from jaxpoison.nipa.schedule import schedule

HINTS = 14  # numbers for each candidate


def search_needs(cfg: Config, setup: Setup) -> dict[str, float]:
    """Bytes, by the setting that would shrink them."""
    graph, budget, learning = setup.graph, setup.budget, cfg.learning
    nodes, features = budget.real + budget.nodes, graph.features.shape[1]
    episode = len(graph.classes) * (24 * nodes + 8 * features) + (HINTS + cfg.hidden) * nodes
    if budget.groups:
        return {"use fewer classes or nodes": 8.0 * setup.long_episodes * (episode + budget.pairs)}
    rounds, batch = schedule(cfg, setup)
    if cfg.surrogate != "linear" and isinstance(cfg.model, Model):
        episode += cfg.model.numbers(graph)
    candidates = min(3 * (learning.shortlist or nodes), nodes + 2 * budget.nodes)
    transition = candidates * (HINTS if cfg.hints else 2) + 4 * budget.edges * cfg.structure2vec
    update = cfg.hidden * (2 * candidates + 8 * nodes * cfg.structure2vec) + transition
    numbers = {
        "lower batch": batch * episode,
        "lower episodes": 2 * rounds * batch * (2 * budget.edges + budget.nodes + 8),
        "lower learning.replay_capacity": 2 * learning.replay_capacity * transition,
        "lower learning.minibatch": learning.minibatch * update,
        "lower hidden": 6 * cfg.hidden * (cfg.hidden + features) * cfg.structure2vec,
    }
    return {advice: 4.0 * count for advice, count in numbers.items()}
