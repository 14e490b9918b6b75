"""The NIPA paper's random 10/10/80 split, and the words that name its parts.

`LABELLED_SHARE` is the NIPA paper's. `HELD_OUT_SHARE_OF_TRAINING` is our own choice, for data
whose split has no validation nodes: the usual fifth.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison.graph.data import validation

LABELLED_SHARE = 0.1
HELD_OUT_SHARE_OF_TRAINING = 0.2
PARTS = ("idx_train", "idx_val", "idx_test")
MASKS = dict(zip(PARTS, ("train_mask", "val_mask", "test_mask"), strict=True))
Parts = dict[str, np.ndarray]
UNUSED = "unused"  # not a part: the nodes that a split explicitly excludes
WORDS = {
    "idx_train": ("train", "training", "trn"),
    "idx_val": ("val", "valid", "validation", "validate", "dev", "eval"),
    "idx_test": ("test", "testing", "tst", "holdout"),
    UNUSED: (UNUSED, "unlabelled", "unlabeled", "unknown", "excluded", "ignore", "other"),
    None: ("", "none", "nan", "na", "<na>", "null"),
}
PART_OF = {word: part for part, words in WORDS.items() for word in words}
NUMBERED = dict(zip("012", PARTS, strict=True))  # only where the user says that they are a split
YES = ("1", "1.0", "true", "t", "yes", "y")
NO = ("0", "0.0", "false", "f", "no", "n")
FLAGS = {"", "none", *YES, *NO}
_AROUND = "is|in|masks?|idx|index|indices|ids?|nodes?|set|split|flag"
_PART_NAME = re.compile(
    rf"(?:{_AROUND})?({'|'.join(w for p in PARTS for w in WORDS[p])})(?:{_AROUND})*"
)


def complete_split(labels: np.ndarray, given: Parts, seed: int) -> Parts:
    """Draw the parts that `given` lacks.

    Once it has training and test nodes, the others were left out on purpose, and validation nodes
    come out of the training ones. Until then, the others are all there is to draw from. The draw is
    not stratified, since that would let test labels shape the training set.
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    free, rng = labels >= 0, np.random.default_rng(seed)
    share = max(round(LABELLED_SHARE * int(free.sum())), 1)
    for part in given.values():
        free[part] = False
    is_closed = "idx_train" in given and "idx_test" in given
    pool = rng.permutation(np.flatnonzero(free & (not is_closed)))
    parts = {name: given[name] for name in PARTS if name in given}
    for name, size in zip(PARTS, (share, share, len(pool)), strict=True):
        if name not in parts:
            parts[name], pool = np.sort(pool[:size]), pool[size:]
    for name in PARTS[1:]:
        if name not in given and not len(parts[name]) and len(parts["idx_train"]) > 1:
            count = max(round(HELD_OUT_SHARE_OF_TRAINING * len(parts["idx_train"])), 1)
            held, train = np.split(rng.permutation(parts["idx_train"]), [count])
            parts |= {"idx_train": np.sort(train), name: np.sort(held)}
    return parts


def part_named(name: object) -> str | None:
    """The part that a name such as `train_mask`, `is_valid` or `test_idx` stands for."""
    match = _PART_NAME.fullmatch(re.sub(r"[\W_]", "", str(name).casefold()))
    return PART_OF[match[1]] if match else None


def are_words(values: Iterable[Any], is_one_file_of_many: bool = False) -> bool:
    """Whether these distinct values are a split's, whatever their column is called."""
    parts = {PART_OF.get(str(each).strip().lower(), "?") for each in values}
    named = parts & set(PARTS)
    if "?" in parts:
        return len(named) > 1 and "idx_train" in named
    # Alone, "valid" is more often a status.
    return bool(named) and (named != {"idx_val"} or is_one_file_of_many)


def from_words(
    words: Sequence[Any], where: Callable[[int], str], advice: str = "", known: Any = PART_OF
) -> Parts:
    """The parts that a word for each node names. `where` says where a node stands in its source."""
    parts = {word: known.get(str(word).strip().lower(), "?") for word in dict.fromkeys(words)}
    for word in (word for word, part in parts.items() if part == "?"):
        place = where(list(words).index(word))
        raise InputError(f"{place} has the split {word!r}; use train, val, test or nothing{advice}")
    named = np.array([parts[word] for word in words], object)
    return {p: np.flatnonzero(named == p) for p in (*PARTS, UNUSED) if p in parts.values()}


def merged(given: Mapping[str, Parts], advice: str = "keep one") -> Parts:
    """One split from those that several columns, files or fields give, by their names."""
    for (first, one), (second, other) in itertools.combinations(given.items(), 2):
        for a, b in itertools.product(one.keys() & PARTS, other.keys() & PARTS):
            doubtful = (np.setxor1d if a == b else np.intersect1d)(one[a], other[b])
            fault = "give different splits" if a == b else "put a node in two parts of the split"
            require(not len(doubtful), f"{first!r} and {second!r} {fault}; {advice}")
    return {part: nodes for parts in given.values() for part, nodes in parts.items()}


def from_fields(
    fields: Mapping[str, Any], size: int, seed: int
) -> tuple[Parts, list[str], list[str]]:
    """The split among named arrays, the names that gave it, and what to say of it.

    A field is a mask, node numbers, a word for each node, or a mapping of those. Of masks that
    hold several splits, `seed` picks one.
    """
    given: dict[str, Parts] = {}
    notes: list[str] = []
    for name, field in fields.items():
        if isinstance(field, Mapping):
            given[name], _, more = from_fields(field, size, seed)
            notes = more or notes
        elif part := part_named(name):
            values = np.asarray(validation.on_host(field))
            if values.ndim == 2 and len(values) == size and (count := values.shape[1]):
                values = values[:, seed % count]
                if count > 1:
                    notes = [f"{count} splits given, of which number {seed % count} is used"]
            is_mask = values.shape == (size,) and np.isin(values, (0, 1)).all()
            nodes = validation.node_numbers(name, values != 0 if is_mask else values, size)
            given[name] = {part: nodes}
        elif _holds_words(name, field, size):
            given[name] = from_words(list(field), f"node {{}} of {name}".format)
    return merged(given), [name for name in given if given[name]], notes


def _holds_words(name: str, field: Any, size: int) -> bool:
    is_list = isinstance(field, list | tuple) or getattr(field, "ndim", 0) == 1
    if not is_list or len(field) != size:
        return False
    is_text = isinstance(next((each for each in field if each is not None), None), str)
    return name == "split" or (is_text and are_words(set(map(str, field))))
