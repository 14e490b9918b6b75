"""Columns of dates, as days since 1970."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3,9}[- ]\d\d(\d\d)?"
    r"|[a-z]{3,9} \d\d?,? \d{4})([ T].*)?",
    re.IGNORECASE,
)
FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y")
MICROSECONDS_A_DAY = 86_400e6


def days(cells: pa.ChunkedArray) -> np.ndarray | None:
    """NaN for a null. None unless the dates can all be read, and in only one way."""
    for zone in (None, "UTC"):
        try:
            return _days(cells.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    # Points come only with the day or the year first.
    formats = FORMATS[:2] if pc.all(pc.match_substring_regex(cells, r"^\d+\.")).as_py() else FORMATS
    cells = pc.replace_substring_regex(cells, r",?[ T]\d\d?:\d\d.*", "")
    cells = pc.replace_substring_regex(cells, r"[-/., ]+", "-")
    parsed = (pc.strptime(cells, each, "us", error_is_null=True) for each in formats)
    readings = [_days(each) for each in parsed if each.null_count == cells.null_count]
    is_clear = readings and all(np.array_equal(r, readings[0], equal_nan=True) for r in readings)
    return readings[0] if is_clear else None


def _days(times: pa.ChunkedArray) -> np.ndarray:
    return times.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy() / MICROSECONDS_A_DAY
