"""Which targets a poison sinks."""

import numpy as np

from jaxpoison.audit.backend import Row
from jaxpoison.audit.report.picture import Picture, rings
from jaxpoison.kg.attacks.context import AttackContext

MOST_ADDED, MOST_REAL = 14, 8


def targets(context: AttackContext, found: Row, before: np.ndarray, after: np.ndarray) -> list[Row]:
    """`before` and `after` are each target's MRR."""
    counts, spent = (
        np.bincount(found["target"] + 1, weights, len(before) + 1)[1:]
        for weights in (None, found["risk"])
    )
    mrr = {"clean": before, "poisoned": after, "drop": before - after}
    rows = [
        dict(zip(("head", "relation", "tail"), names, strict=True))
        | {"facts": int(counts[i]), "risk": float(spent[i])}
        | {name: float(values[i]) for name, values in mrr.items()}
        for i, names in enumerate(context.kg.names(context.targets))
    ]
    return sorted(rows, key=lambda row: -row["drop"])


def picture(attack: str, context: AttackContext, found: Row, drops: np.ndarray) -> Picture:
    kg, row = context.kg, int(drops.argmax())
    ends, added = context.anchors[row].tolist(), found["facts"][found["target"] == row][:, ::2]
    centre, other = sorted(ends, key=lambda end: -(added == end).sum())

    def partners(pairs: np.ndarray, most: int) -> list[int]:
        near = pairs[(pairs == centre).any(axis=1)].ravel().tolist()
        return [each for each in dict.fromkeys(near) if each not in ends][:most]

    real, false = partners(kg.train[:, ::2], MOST_REAL), partners(added, MOST_ADDED)
    edges = {(centre, each): False for each in (other, *real)}
    edges |= {(centre, each): True for each in false}
    about = {end: (kg.entities[end], "harmed" if end in ends else "real") for _, end in edges}
    about[centre] = kg.entities[centre], "harmed"
    branches: dict[int, list[int]] = {end: [] for _, end in edges if end != centre}
    head, relation, tail = kg.names(context.targets[row][None])[0]
    caption = (
        f"The target that {attack} sank furthest, {head} {relation} {tail}, with its two "
        "entities as the harmed nodes, and some of the real and added facts about one of them."
    )
    return rings(caption, centre, branches, edges, about)
