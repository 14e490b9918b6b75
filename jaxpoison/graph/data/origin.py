"""The names and the form in which a graph came, so that it can go back in them."""

import dataclasses
import itertools
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """What a `Graph` remembers of where it came from.

    Attributes:
        ids: each node's own id.
        classes: each label number's own name.
        bin_values: if labels were cut into bins, one that falls in each.
        featureless: the features are one-hot rows that stand in for none.
        changes: what reading changed or left out.
        source: what its reader kept for its writer.
        clean: the `Graph` as it was read.
    """

    ids: Sequence[Any]
    classes: Mapping[int, Any]
    bin_values: Mapping[int, Any] = dataclasses.field(default_factory=dict)
    feature_names: tuple[str, ...] = ()
    featureless: bool = False
    changes: tuple[str, ...] = ()
    source: Any = None
    clean: Any = None

    def as_written(self, label: Any) -> Any:
        """What to put beside the data's own labels, so that it reads back as `label`."""
        return self.bin_values.get(label, label)


def fresh_ids(ids: Sequence[Any], count: int) -> list[Any]:
    """`count` ids that are none of `ids`. Numbers go on from the largest, as numbers or text."""
    if not count:
        return []
    if all(isinstance(each, numbers.Integral) for each in ids):
        return list(itertools.islice(itertools.count(int(max(ids)) + 1), count))
    if all(isinstance(each, str) and WHOLE_NUMBER.fullmatch(each) for each in ids):
        return [*map(str, fresh_ids([max(int(each.partition(".")[0]) for each in ids)], count))]
    # Some databases and spreadsheets ignore case.
    taken = {str(each).casefold() for each in ids}
    names = (f"injected_{number}" for number in itertools.count())
    return list(itertools.islice((name for name in names if name not in taken), count))
