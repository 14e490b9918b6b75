"""Which targets a poison sinks."""

from typing import Any

import numpy as np

from jaxpoison.audit.backend import Reading, Row
from jaxpoison.audit.report.picture import Picture, rings
from jaxpoison.kg.attacks.context import AttackContext

MOST_ADDED, MOST_REAL = 14, 8


def targets(
    context: AttackContext, found: dict[str, Any], clean: Reading, attacked: Reading
) -> list[Row]:
    before, after = (each.test.attacked.mean(axis=(0, 1)) for each in (clean, attacked))
    counts = np.bincount(found["target"], minlength=len(before))
    rows = [
        dict(zip(("head", "relation", "tail"), names, strict=True))
        | {"facts": int(counts[i]), "risk": float(found["spent"][i])}
        | {
            "clean": float(before[i]),
            "poisoned": float(after[i]),
            "drop": float(before[i] - after[i]),
        }
        for i, names in enumerate(context.kg.names(context.targets))
    ]
    return sorted(rows, key=lambda row: -row["drop"])


def picture(
    context: AttackContext, found: dict[str, Any], clean: Reading, attacked: Reading, attack: str
) -> Picture:
    drops = (clean.test.attacked - attacked.test.attacked).mean(axis=(0, 1))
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
