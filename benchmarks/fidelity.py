"""How well the fast surrogate ranks poisons, against GCNs trained from scratch.

python benchmarks/fidelity.py
"""

import jax
import numpy as np
import scipy.stats
import tyro
from graphs import GRAPHS, load

import jaxpoison
from jaxpoison import hdqn, nipa
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import Plan
from jaxpoison.nipa.search import new_agent
from jaxpoison.nipa.starts import fresh_starts

EPSILONS = np.float32([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1])


def main(
    data: tuple[str, ...] = GRAPHS, ratio: float = 0.01, rounds: int = 3, seed: int = 0
) -> None:
    """Score, both ways, episodes of the shipped policy whose exploration runs from 0 to 1."""
    # Without refining, all episodes share one penalty, so their objectives compare.
    key, cfg = jax.random.key(seed), nipa.Config(ratio=ratio, search="exact", refine=False)
    rng = np.random.default_rng(seed)
    for name in data:
        context = AttackContext.of(key, graph := load(name, seed), cfg)
        problem = context.problem()
        trainer = hdqn.Trainer(*new_agent(key, problem, cfg), cfg.learning.frozen())
        starts, predicted, actual = fresh_starts(rng, cfg, problem, len(EPSILONS)), [], []
        for each in jax.random.split(key, rounds):
            plans, scores = trainer.play(each, starts, rng.permutation(EPSILONS)).outcomes
            predicted.extend(scores)
            for plan in map(Plan, plans.edges, plans.labels):
                poisoned = jaxpoison.inject(graph, context.poison(plan))
                actual.append(1 - jaxpoison.accuracy(key, poisoned).mean())
        predicted, actual = np.array(predicted), np.array(actual)
        strong = predicted > np.median(predicted)
        overall = scipy.stats.spearmanr(predicted, actual).statistic
        among_strong = scipy.stats.spearmanr(predicted[strong], actual[strong]).statistic
        print(
            f"{name}: {len(actual)} poisons, test error {actual.min():.3f} to {actual.max():.3f}; "
            f"Spearman {overall:.2f}, {among_strong:.2f} within the stronger half",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
