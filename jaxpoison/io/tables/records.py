"""JSON Lines: an object, or a list, on each line."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxpoison._utils.errors import InputError, require
from jaxpoison.io.tables.text import open_output

SUFFIXES = (".jsonl", ".ndjson", ".json")
ONE_ARRAY = "it is one JSON array; save one row on each line, as to_json(lines=True) does in pandas"


def is_record(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict | list)
    except (ValueError, RecursionError):
        return False


def read(content: str) -> tuple[pa.Table, np.ndarray]:
    """The columns, and each row's line. Arrow's reader would rewrite dates and refuse mixed ids."""
    require(not re.match(r"\s*\[\s*[\[{]", content), ONE_ARRAY)
    lines = {number: line for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    rows = [*map(_record, lines, lines.values())]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {str(name): _column([row.get(name) for row in rows]) for name in names}
    return pa.table(columns), np.array([*lines])


def write(path: Path, cells: pa.Table, has_header: bool) -> None:
    with pa.BufferedOutputStream(open_output(path), 2**20) as stream:
        for row in (row for batch in cells.to_batches(2**14) for row in batch.to_pylist()):
            filled = {name: value for name, value in row.items() if value is not None}
            line = json.dumps(filled if has_header else [*row.values()], ensure_ascii=False)
            stream.write(f"{line}\n".encode())


def _record(number: int, line: str) -> dict[Any, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"line {number} is not one JSON object, as JSON Lines has") from error
    require(isinstance(row, dict | list), "a line is neither an object nor a list")
    return row if isinstance(row, dict) else dict(enumerate(row))


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])
