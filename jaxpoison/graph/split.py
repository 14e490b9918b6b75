"""The paper's random 10/10/80 split, and the words that name its parts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxpoison.errors import InputError, require

LABELLED_SHARE = 0.1
VALIDATION_SHARE_OF_TRAINING = 0.2
PARTS = ("idx_train", "idx_val", "idx_test")
MASKS = dict(zip(PARTS, ("train_mask", "val_mask", "test_mask"), strict=True))
WORDS = {
    "idx_train": ("train", "training"),
    "idx_val": ("val", "valid", "validation", "dev"),
    "idx_test": ("test", "testing"),
    None: ("", "none", "nan", "na", "<na>", "null", "unused", "unlabelled", "unlabeled"),
}
PART_OF = {word: part for part, words in WORDS.items() for word in words}


def complete_split(
    labels: np.ndarray, given: dict[str, np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Draw the parts that `given` lacks from the labelled nodes that it leaves free.

    If it leaves none for validation, they come out of the training nodes. The draw is not
    stratified, since that would let test labels shape the training set.
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    free, rng = labels >= 0, np.random.default_rng(seed)
    share = max(round(LABELLED_SHARE * int(free.sum())), 1)
    for part in given.values():
        free[part] = False
    pool = rng.permutation(np.flatnonzero(free))
    parts = dict(given)
    for name, size in zip(PARTS, (share, share, len(pool)), strict=True):
        if name not in parts:
            parts[name], pool = np.sort(pool[:size]), pool[size:]
    if "idx_val" not in given and not len(parts["idx_val"]) and len(parts["idx_train"]) > 1:
        count = max(round(VALIDATION_SHARE_OF_TRAINING * len(parts["idx_train"])), 1)
        val, train = np.split(rng.permutation(parts["idx_train"]), [count])
        parts |= {"idx_train": np.sort(train), "idx_val": np.sort(val)}
    return parts


def from_words(words: Sequence[Any], where: Callable[[int], str]) -> dict[str, np.ndarray]:
    """The parts that a word for each node names. `where` says where a node stands in its source."""
    codes = {}
    for word in dict.fromkeys(words):
        if (plain := str(word).strip().lower()) not in PART_OF:
            place = where(list(words).index(word))
            raise InputError(f"{place} has the split {word!r}; use train, val, test or nothing")
        codes[word] = [*WORDS].index(PART_OF[plain])
    places = np.array([codes[word] for word in words])
    return {part: np.flatnonzero(places == i) for i, part in enumerate(PARTS) if i in places}
