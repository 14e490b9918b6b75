"""Trains the policy that NIPA ships, on synthetic graphs alone. It takes 15 to 20 minutes.

python benchmarks/pretrain.py --out jaxpoison/nipa/policy.npz

One agent plays a batch of episodes on each graph in turn, with one replay buffer for them all.
"""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro

import jaxpoison
from jaxpoison import hdqn, nipa
from jaxpoison.graph.attacks.problem import Smoothing, Start
from jaxpoison.nipa.environment import Rules
from jaxpoison.nipa.policies import SHIPPED_DISCOUNT

BATCH = 8
RATIOS, FEWEST_EDGES, MOST_EDGES = (0.01, 0.05, 0.015, 0.025, 0.01), 80, 720
UNLABELLED = 2, 5, 8  # last digits of the seeds on which the attacker sets no labels
TEMPERATURES, PENALTIES = (0.65, 2.1), (0.7, 16)  # multiples of the defaults
# Some episodes of a batch show what the policy does when left alone, and others explore.
EXPLORATION = np.array([0, 0.25, 0.5, 2, 0, 0.5, 2, 1], np.float32)
FIRST_EPSILON, LAST_EPSILON = 0.1, 0.02
FORCED_PERIOD, MARGIN = 6, 0.1


class Exploring(nipa.Environment):
    """Now and then it offers only the partners of highest estimated reward.

    Uniform exploration hardly ever draws them, so an agent that shuns them would never learn
    whether it is right to.
    """

    def options(self, state: Any, chosen: tuple = ()) -> hdqn.Options:
        options = super().options(state, chosen)
        if len(chosen) != 1:
            return options
        estimates = jnp.where(options.legal, options.candidates.features[:, 0], -jnp.inf)
        is_usual = state.edits.count % FORCED_PERIOD > 0
        return options.replace(
            legal=options.legal & (is_usual | (estimates >= estimates.max() - MARGIN))
        )


def environment(seed: int) -> nipa.Environment:
    graph = jaxpoison.datasets.synthetic_family(seed)
    ends = 2 * graph.num_edges
    ratio = np.clip(RATIOS[seed % len(RATIOS)] * ends, FEWEST_EDGES, MOST_EDGES) / ends
    cfg = nipa.Config(ratio=float(ratio), labelled=seed % 10 not in UNLABELLED)
    env = nipa.Environment.create(jax.random.key(seed), graph, cfg)
    # Replay needs the same levels on every graph, so even unused labels are chosen.
    return Exploring(env.problem, Rules.of(dataclasses.replace(cfg, labelled=True)))


def starts(rng: np.random.Generator, env: nipa.Environment) -> Start:
    """Each with one label, two or all of them, and its own smoothing."""
    problem, classes = env.problem, env.problem.task.num_classes
    counts = rng.choice([1, 1, 2, classes], BATCH)
    labels = [rng.choice(rng.permutation(classes)[:n], problem.budget.nodes) for n in counts]
    warmth, penalty = (np.exp(rng.uniform(*np.log(it), BATCH)) for it in (TEMPERATURES, PENALTIES))
    # A larger penalty shrinks the scores, which a colder softmax makes up for.
    return problem.fresh_starts(np.stack(labels), Smoothing(warmth / np.sqrt(penalty), penalty))


def main(out: Path, graphs: int = 24, updates: int = 60_000, seed: int = 0) -> None:
    key, rng = jax.random.key(seed), np.random.default_rng(seed)
    environments, network = (
        [environment(number) for number in reversed(range(graphs))],
        nipa.Network(),
    )
    rate = optax.cosine_decay_schedule(5e-3, updates, alpha=0.005)
    learning = hdqn.Config(
        learning_rate=rate, replay_capacity=2**16, target_period=50, discount=SHIPPED_DISCOUNT
    )
    first = environments[0]
    trainer, done = hdqn.Trainer(first, network, network.init(key, first), learning), 0
    for number, env in enumerate(itertools.cycle(environments)):
        if done >= updates:
            break
        epsilons = EXPLORATION * np.float32(
            np.interp(done, (0, updates), (FIRST_EPSILON, LAST_EPSILON))
        )
        batch = trainer.play(
            jax.random.fold_in(key, number), starts(rng, env), epsilons, problem=env
        )
        done += env.horizon
        print(
            f"{done} updates: return {batch.returns.mean():.1f}",
            flush=True,
        )
    jaxpoison.save_policy(out, trainer.params)


if __name__ == "__main__":
    tyro.cli(main)
