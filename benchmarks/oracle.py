"""How well the local refit predicts training from scratch, and how accurate the victims are.

python benchmarks/oracle.py

Each target gets a poison of a random kind and size. The oracle's predicted drops in
score are correlated with those of fresh victims. A second fresh victim shows the ceiling: how well
retraining predicts itself.
"""

import json

import jax
import numpy as np
import tyro
from scipy.stats import spearmanr

import jaxpoison
from jaxpoison import kg
from jaxpoison.kg.attacks.context import AttackContext
from jaxpoison.kg.attacks.shortlist import shortlists
from jaxpoison.kg.models.scoring import ModelName
from jaxpoison.kg.surrogate.oracle import LocalFacts, Oracle
from jaxpoison.rata.pools import CRITERIA, neighbourhoods

MOST_FACTS = 30


def compare(graph: kg.KnowledgeGraph, model: ModelName, targets: int, seed: int) -> dict:
    key, rng = jax.random.key(seed), np.random.default_rng(seed)
    context = AttackContext.of(
        key, graph, kg.AttackConfig(model=model, targets=targets), None, False
    )
    keys = jax.random.split(key, 3)
    stand_in, other = (kg.fit(each, graph, model) for each in keys[:2])
    poison = LocalFacts(
        *np.zeros((3, targets, MOST_FACTS), np.int32), np.zeros((targets, MOST_FACTS))
    )
    facts = []
    for row, found in enumerate(shortlists(context, np.ones(targets), CRITERIA)):
        # Neighbours in the order of risk, so that poisons range from plausible to absurd.
        count = min(rng.integers(1, MOST_FACTS + 1), len(found.risk))
        picks = np.argsort(found.risk)[rng.integers(len(found.risk) - count + 1) :][:count]
        for column, values in zip(
            poison, (found.side, found.directed_relation, found.partner), strict=False
        ):
            column[row, :count] = values[picks]
        poison.weight[row, :count] = 1
        facts.append(found.facts[picks])
    own, refit = neighbourhoods(rng, context), jax.jit(jax.vmap(Oracle.score, (None, 0, 0)))
    oracle, both = (
        Oracle.of(rng, stand_in, graph),
        LocalFacts(*map(np.hstack, zip(own, poison, strict=True))),
    )
    predicted = refit(oracle, context.targets, own) - refit(oracle, context.targets, both)
    poisoned = graph.with_facts(np.concatenate(facts))
    clean = (other, kg.fit(keys[2], graph, model))
    one, two = (
        victim.score(context.targets) - kg.fit(each, poisoned, model).score(context.targets)
        for victim, each in zip(clean, keys[1:], strict=True)
    )
    ranks = kg.rank(other, graph)
    return {
        "hits_at_10": ranks.hits(),
        "mrr": ranks.mrr(),
        "oracle_against_retraining": (spearmanr(predicted, one)[0] + spearmanr(predicted, two)[0])
        / 2,
        "retraining_against_itself": spearmanr(one, two)[0],
    }


def main(
    data: str = "wn18",
    models: tuple[ModelName, ...] = tuple(kg.MODELS),
    targets: int = 200,
    seed: int = 0,
) -> None:
    """Print a line for each model."""
    graph = jaxpoison.datasets.load(data)
    for model in models:
        figures = {
            name: round(float(x), 3) for name, x in compare(graph, model, targets, seed).items()
        }
        print(data, model, json.dumps(figures), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
