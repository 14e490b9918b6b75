"""Class numbers for labels of any kind.

The lists of words for no label and the thresholds of `could_be_classes` are our own rules of
thumb. The options `unlabelled`, `bins` and `many_classes` override them.
"""

import math
import numbers
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import counted, listed, option
from jaxpoison.graph.data.reading import ONLY_BLANKS, Reading

UNLABELLED = -1
# A column of whole numbers with a gap in it gets saved as 1.0, 2.0.
WHOLE_NUMBER = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0+)?")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "<na>", "\\n"}
UNKNOWN = {"unknown", "unk", "unlabelled", "unlabeled", "unclassified", "missing", "no label"}
UNKNOWN |= {"not labelled", "not labeled", "not_labelled", "not_labeled", "tbd"}
# Among words, these name a class as often as not.
AMBIGUOUS = {"na", "none", "-", "missing", "unclassified"}
# Below this many classes, even a tiny graph is plausible.
MANY = 8
Key = int | str | None  # what the spellings of one label share; None for a blank


class Labels(NamedTuple):
    numbers: np.ndarray
    classes: dict[int, Any]  # each number's own name
    bin_values: dict[int, Any]  # for each bin, a label that falls in it
    changes: list[str]


def number_labels(
    labels: np.ndarray, reading: Reading, real: np.ndarray, in_split: np.ndarray | None, ours: bool
) -> Labels:
    """Whole numbers keep their values. Other labels count from 0, in the order of their text.

    `real` masks the nodes that no attack added, and `in_split` those in a given part of the split.
    Data that is `ours` was written by this package, so its split tells the marks from the classes.
    """
    names, codes = _distinct(labels)
    keys, counts = [*map(_key, names)], np.bincount(codes[real], minlength=len(names))
    used = None if in_split is None else {keys[code] for code in np.unique(codes[in_split])}
    # A label goes by its commonest spelling.
    spelling = {keys[i]: names[i] for i in np.argsort(counts, kind="stable") if keys[i] is not None}
    marks = _marks(spelling, reading, used, ours, labels.dtype.kind in "if")
    keys = [None if key in marks else key for key in keys]
    require(set(keys) - {None}, "no node has a label")
    unread = sorted(str(spelling.pop(key)) for key in marks)
    changes = [f"{listed(unread)} read as no label"] if marks else []
    if reading.bins:
        number, values = _binned(names, keys, counts, reading.bins)
        return Labels(number[codes], {}, values, [*changes, f"labels cut into {len(values)} bins"])
    whole = [key for key in spelling if isinstance(key, int)]
    if len(whole) < len(spelling):
        require(
            labels.dtype.kind != "f",
            f"labels must be whole numbers or text; cut quantities with {option('bins', 5)}",
        )
        order: list[Any] = sorted(spelling, key=lambda key: str(spelling[key]))
        merged = sum(isinstance(key, str) for key in keys) - len(spelling) + len(whole)
        changes += counted(merged, "other spelling", "of a label merged")
    else:
        order = sorted(whole)
    as_they_are = len(whole) == len(spelling) and min(whole) >= 0
    place = {key: key if as_they_are else rank for rank, key in enumerate(order)}
    named = labels.dtype.kind in "OUT" or not as_they_are
    classes = {place[key]: name for key, name in spelling.items()} if named else {}
    number = np.array([place.get(key, UNLABELLED) for key in keys], np.int64)
    return Labels(number[codes], classes, {}, changes)


def could_be_classes(labels: np.ndarray) -> bool:
    """False for names and quantities: nearly as many as nodes, or many rare numbers with gaps."""
    counts = np.unique(labels[labels >= 0], return_counts=True)[1]
    is_thin = 4 * (counts == 1).sum() > len(counts) or counts.sum() < 10 * len(counts)
    are_quantities = len(counts) > 2 * MANY and is_thin and labels.max() > 1.2 * len(counts)
    return len(counts) < MANY or not (4 * len(counts) > counts.sum() or are_quantities)


def is_same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns of labels differ only in what they call the classes."""
    spelled = set(zip(map(str, first), map(str, second), strict=True))
    pairs = {pair for a, b in spelled if None not in (pair := (_key(a), _key(b)))}
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _distinct(labels: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct labels, and each node's place among them."""
    if labels.dtype.kind in "biuf":
        names, codes = np.unique(labels, return_inverse=True)
        return names.tolist(), codes
    places: dict[Any, int] = {}
    try:
        found = [places.setdefault(label, len(places)) for label in labels.tolist()]
    except TypeError as error:
        raise InputError(f"each node's label must be one number or text ({error})") from error
    return list(places), np.array(found, np.int64)


def _key(label: Any) -> Key:
    if isinstance(label, str):
        text = unicodedata.normalize("NFKC", label).strip().casefold()
        text = text.replace("\N{MINUS SIGN}", "-")
        return int(match[1]) if (match := WHOLE_NUMBER.fullmatch(text)) else text or None
    # Not `label != label`: pandas's NA has no truth value.
    if str(label) in ("None", "nan", "<NA>"):
        return None
    value: Any = label
    return int(value) if isinstance(label, numbers.Real) and value % 1 == 0 else str(label)


def _marks(
    spelling: dict[Any, Any], reading: Reading, used: set[Key] | None, ours: bool, is_array: bool
) -> set[Any]:
    """The keys of `spelling` that mean no label. `used` are those that the given split holds."""
    keys = set(spelling)
    words = keys & (MISSING | UNKNOWN)
    others = keys - words
    are_numbers = bool(others) and (bool(reading.bins) or all(isinstance(k, int) for k in others))
    gaps = keys & MISSING if are_numbers else set()
    if reading.unlabelled is not None:
        stated = set(map(_key, reading.unlabelled)) - {ONLY_BLANKS, None}
        absent = [key for key in stated - keys if isinstance(key, str)]
        require(not absent, f"unlabelled names {listed(absent)}, which is no node's label")
        return gaps | (stated & keys)
    # Where only one class would be left, as with -1 and 1, the other is no mark.
    negative = {key for key in others if key < 0} if are_numbers and not reading.bins else set()
    if [key for key in others if isinstance(key, int)] == [UNLABELLED] and not reading.bins:
        negative = {UNLABELLED}
    if len(others - negative) < 2 or (len(negative) > 1 and not is_array):
        negative = set()
    marks = (words | negative) - gaps
    if used is not None:
        if ours:
            return gaps | (marks - used)
        unsure = words & used & marks
    else:
        unsure = marks & AMBIGUOUS if len(others) > 1 else set(marks)
    # Such as -1, 0 and 1.
    is_scale = len(negative) > 1 or (bool(negative) and others == {0, *negative, -min(negative)})
    if is_scale and (used is None or negative & used):
        unsure |= negative
    if unsure:
        asked, every, sure = (
            sorted(str(spelling[key]) for key in some) for some in (unsure, marks, marks - unsure)
        )
        raise InputError(
            f"the label {listed(asked)} may be a class, or a mark for no label. "
            f"For a mark, give {option('unlabelled', every)}; "
            f"for a class, {option('unlabelled', sure or ONLY_BLANKS)}"
        )
    return gaps | marks


def _binned(
    names: Sequence[Any], keys: Sequence[Key], counts: np.ndarray, bins: int
) -> tuple[np.ndarray, dict[int, Any]]:
    """Each name's bin, and a name in each bin. Equal values share one, so fewer may result."""
    values = np.array([math.nan if key is None else _quantity(key) for key in keys])
    known = ~np.isnan(values)
    cuts = np.quantile(np.repeat(values[known], counts[known]), np.arange(1, bins) / bins)
    number = np.full(len(names), UNLABELLED)
    number[known] = np.unique(np.searchsorted(cuts, values[known]), return_inverse=True)[1]
    require(number.max() > 0, f"too many labels are equal to cut them into {bins} bins")
    return number, {int(number[i]): names[i] for i in np.argsort(values).tolist() if known[i]}


def _quantity(key: int | str) -> float:
    text = str(key)
    # In 1,234 the comma may mark thousands.
    plain = text if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) else text.replace(",", ".")
    require(
        re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", plain),
        f"bins cuts plain numbers, but a label is {text!r}",
    )
    return float(plain)
