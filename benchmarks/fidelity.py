"""How well the fast surrogate ranks poisons, against GCNs trained from scratch.

python benchmarks/fidelity.py
"""

import jax
import numpy as np
import scipy.stats
import tyro

import jaxpoison
from jaxpoison import hdqn, nipa
from jaxpoison.graph.attacks.context import AttackContext
from jaxpoison.graph.attacks.problem import Plan
from jaxpoison.nipa.schedule import starts
from jaxpoison.nipa.training import new_agent

BATCH = 8


def main(
    data: tuple[str, ...] = ("cora_ml", "citeseer"),
    ratio: float = 0.01,
    rounds: int = 6,
    seed: int = 0,
) -> None:
    """Score every episode of a run whose exploration falls from 1 to 0, both ways."""
    key, cfg = jax.random.key(seed), nipa.Config(ratio=ratio)
    for name in data:
        graph = jaxpoison.datasets.load(name, seed)
        context = AttackContext.of(key, graph, cfg)
        problem = context.problem()
        trainer = hdqn.Trainer(*new_agent(key, problem, cfg), cfg.learning)
        labels = starts(cfg, problem, BATCH)
        predicted, actual = [], []
        for number, epsilon in enumerate(np.linspace(1, 0, rounds) ** 3):
            epsilons = np.full(BATCH, epsilon, np.float32)
            plans, scores = trainer.play(jax.random.fold_in(key, number), labels, epsilons).outcomes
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
