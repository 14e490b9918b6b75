"""From facts as they came to three parts without repeats.

`HELD_OUT_SHARE` gives the customary 80/10/10 split. It is our own choice, for unsplit data.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxpoison._utils.logging import counted
from jaxpoison.kg.data.graph import PARTS, KnowledgeGraph, among, first_occurrences

HELD_OUT_SHARE = 0.1
Rows = dict[str, tuple[str, np.ndarray]]  # for each part: the given part, and the rows of it


def tidy_parts(
    entities: Any, relations: Any, given: Mapping[str, np.ndarray], seed: int
) -> tuple[KnowledgeGraph, Rows, list[str]]:
    """The graph, where its facts came from, and what was changed.

    Training facts alone are split 80/10/10. With test facts, they lose a tenth to validation.
    """
    none = np.zeros((0, 3), np.int32)
    whole = KnowledgeGraph(entities, relations, *(given.get(part, none) for part in PARTS))
    codes = {part: whole.codes(getattr(whole, part)) for part in PARTS}
    rows = {part: (part, np.flatnonzero(first_occurrences(codes[part]))) for part in PARTS}
    repeats = sum(len(codes[part]) - len(rows[part][1]) for part in PARTS)
    changes = counted(repeats, "repeated fact", "dropped")
    if "valid" not in given:
        parts = ["valid"] + ["test"] * ("test" not in given)
        distinct = rows["train"][1]
        spare = _spare(whole, distinct[np.argsort(codes["train"][distinct])], seed)
        count = min(max(round(HELD_OUT_SHARE * len(distinct)), 1), len(spare) // len(parts))
        kept = np.zeros(len(whole.train), bool)
        kept[distinct], kept[spare[: count * len(parts)]] = True, False
        rows["train"] = "train", np.flatnonzero(kept)
        for i, part in enumerate(parts):
            rows[part] = "train", spare[i * count : (i + 1) * count]
            changes += counted(count, "fact", f"held out as {part}")
    facts = (getattr(whole, part).take(some, axis=0) for part, some in rows.values())
    drawn = tuple(part for part in PARTS if rows[part][0] != part)
    kg = KnowledgeGraph(whole.entities, whole.relations, *facts, drawn=drawn)
    if "valid" in given or "test" in given:
        held = np.sort(np.concatenate([codes["valid"], codes["test"]]))
        leaked = among(held, kg.training_codes).sum()
        changes += counted(leaked, "held-out fact", "also in train, and never drawn as a target")
    for noun, counts in ("entity", kg.degrees), ("relation", kg.relation_counts):
        changes += counted((counts == 0).sum(), noun, "in no training fact, and in no drawn target")
    return kg, rows, changes


def sizes(kg: KnowledgeGraph) -> str:
    """The start of the line on how facts were read."""
    names = counted(len(kg.entities), "entity") + counted(len(kg.relations), "relation")
    facts = (f"{len(getattr(kg, part)):,} {part}" for part in PARTS)
    return ", ".join([*names, *facts]) + " facts"


def _spare(kg: KnowledgeGraph, rows: np.ndarray, seed: int) -> np.ndarray:
    """The `rows` that may be held out, shuffled. Each entity and relation keeps a training fact."""
    rows = np.random.default_rng(seed).permutation(rows)
    facts, places = kg.train.take(rows, axis=0), np.arange(len(rows), dtype=np.int32)
    last = np.full(len(kg.entities) + len(kg.relations), -1, np.int32)
    for ids in facts[:, 0], facts[:, 2], facts[:, 1] + len(kg.entities):
        np.maximum.at(last, ids, places)
    return np.delete(rows, last[last >= 0])
