"""Invented families, towns and firms, whose held-out facts follow from the rest.

`HELD_OUT`, the share of the facts for validation and again for testing, is our own choice.
"""

import itertools

import numpy as np

from jaxpoison._utils.errors import require
from jaxpoison.kg.data.graph import KnowledgeGraph, NamedFact

HELD_OUT = 0.08


def synthetic_kg(seed: int = 0, families: int = 150) -> KnowledgeGraph:
    """Generate a knowledge graph with symmetric, inverse, many-to-one and composed relations.

    Args:
        seed: draws the towns, the employers and the split.
        families: how many families of four there are; at least 10. Each brings about 20 facts.

    Returns:
        The knowledge graph.
    """
    require(families >= 10, f"families must be at least 10, not {families}")
    rng = np.random.default_rng(seed)
    towns = families // 5
    facts: list[NamedFact] = [
        (f"town_{town}", "town_in", f"region_{town // 5}") for town in range(towns)
    ]
    for family in range(families):
        town = rng.integers(towns)
        members = [f"person_{4 * family + member}" for member in range(4)]
        adults, children = members[:2], members[2:]
        for relation, pair in (("married_to", adults), ("sibling_of", children)):
            facts += [(one, relation, other) for one, other in itertools.permutations(pair)]
        for adult, child in itertools.product(adults, children):
            facts += [(adult, "parent_of", child), (child, "child_of", adult)]
        for person in members:
            facts += [(person, "lives_in", f"town_{town}")]
            facts += [(person, "citizen_of", f"region_{town // 5}")]
        for adult in adults:
            firm = f"firm_{2 * town + rng.integers(2)}"
            facts += [(adult, "works_at", firm), (firm, "employs", adult)]
    shuffled = [facts[i] for i in rng.permutation(len(facts))]
    held = int(HELD_OUT * len(facts))
    return KnowledgeGraph.from_names(shuffled[2 * held :], shuffled[:held], shuffled[held:][:held])
