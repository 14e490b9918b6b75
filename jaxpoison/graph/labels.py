"""Class numbers for labels of any kind."""

import numbers
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxpoison.changes import listed
from jaxpoison.errors import require

UNLABELLED = -1
# A column of whole numbers with a gap in it gets saved as 1.0, 2.0.
WHOLE_NUMBER = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0+)?")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}


class Labels(NamedTuple):
    numbers: np.ndarray
    classes: dict[int, Any]  # each number's own name
    changes: list[str]


def number_labels(labels: Sequence[Any]) -> Labels:
    """Whole numbers keep their values. Other labels count from 0, in the order of their text.

    None, NaN and blank mean no label. Among numbers, so do NA and the like, and so does -1, unless
    it is one of only two classes or there are other negative ones.
    """
    names = [label for label in dict.fromkeys(labels) if not _is_blank(label)]
    require(names, "no node has a label")
    doubtful = [name for name in names if isinstance(name, str) and name.lower() in MISSING]
    values: dict[Any, Any] = {name: _whole(name) for name in names if name not in doubtful}
    changes = []
    if not values or None in values.values():
        values = {name: number for number, name in enumerate(sorted(names, key=str))}
        if doubtful:
            changes = [f"label {listed(doubtful)} kept as a class (a blank means no label)"]
    elif min(distinct := sorted(set(values.values()))) < UNLABELLED or len(distinct) <= 2:
        ranks = {value: rank for rank, value in enumerate(distinct)}
        values = {name: ranks[v] if distinct[0] < 0 else v for name, v in values.items()}
    classes = {number: name for name, number in reversed(values.items()) if number >= 0}
    numbered = np.array([values.get(label, UNLABELLED) for label in labels], np.int64)
    return Labels(numbered, classes, changes)


def _is_blank(label: Any) -> bool:
    # Not `label != label`: pandas's NA has no truth value.
    return label == "" if isinstance(label, str) else str(label) in ("None", "nan", "<NA>")


def _whole(label: Any) -> int | None:
    if isinstance(label, str):
        return int(match[1]) if (match := WHOLE_NUMBER.fullmatch(label)) else None
    value: Any = label
    return int(value) if isinstance(label, numbers.Real) and value % 1 == 0 else None
