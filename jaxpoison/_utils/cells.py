"""Measured cells, saved as they finish so that a rerun measures only what is missing."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxpoison import __version__
from jaxpoison._utils.arrays import require_version
from jaxpoison._utils.errors import InputError, naming
from jaxpoison._utils.files import write_whole
from jaxpoison._utils.logging import progress_bar

FORMAT_VERSION = 1
Values = dict[str, Any]


class Cells:
    """One file's values, by cell. A cell is a named tuple of all the settings that decide it."""

    def __init__(self, path: Path, kind: Any) -> None:
        self._path, self._kind = path, kind

    def read(self) -> dict[Any, Values]:
        if not self._path.exists():
            return {}
        with naming(self._path):
            try:
                saved = json.loads(self._path.read_bytes())
                require_version(saved, FORMAT_VERSION)
                return {self._kind(**row["cell"]): row["values"] for row in saved["cells"]}
            except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
                raise InputError(f"it is not a file of cells ({error!r})") from error

    def fill(
        self, wanted: Sequence[Any], measure: Callable[[Any], Values | None], name: str = "cells"
    ) -> None:
        """A cell for which `measure` gives None stays missing."""
        known = self.read()
        missing = [cell for cell in dict.fromkeys(wanted) if cell not in known]
        with progress_bar(name, len(missing), bool(missing), unit="cell") as bar:
            for cell in missing:
                bar.set_postfix_str(
                    " ".join(str(part) for part in cell if part and part is not True)
                )
                about = {"device": jax.devices()[0].device_kind, "version": __version__}
                if (values := measure(cell)) is not None:
                    self._add(cell, values | about)
                bar.update()

    def _add(self, cell: Any, values: Values) -> None:
        # Read again, since another command may be filling other cells of this file.
        cells = self.read() | {cell: values}
        rows = ",\n".join(json.dumps({"cell": k._asdict(), "values": v}) for k, v in cells.items())
        text = f'{{"format_version": {FORMAT_VERSION}, "cells": [\n{rows}\n]}}\n'
        write_whole(self._path, lambda path: path.write_text(text, "utf-8"))
