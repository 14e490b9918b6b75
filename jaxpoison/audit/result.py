"""What an audit found, and its files."""

import dataclasses
import functools
from typing import Any

from jaxpoison._utils.files import Writers
from jaxpoison.audit.backend import Row, Terms
from jaxpoison.audit.report.page import render
from jaxpoison.audit.report.picture import Picture
from jaxpoison.io.tables.sheets import write_sheet

TABLES = (
    "damage",
    "defences",
    "matrix",
    "detectors",
    "label_shift",
    "classes",
    "test_nodes",
    "targets",
)
PAGE = "report.html"
FILES = (PAGE, *(f"{name}.csv" for name in TABLES))


@dataclasses.dataclass(frozen=True, repr=False)
class Audit:
    """What an audit found. Printing it gives the findings.

    Attributes:
        findings: an answer in plain words to each of a model owner's questions.
        worst_drop: the most points that any attack took from the first victim, with no defence:
            for a graph, of accuracy or of balanced accuracy, whichever is more.
        tables: lists of rows, by the name of their CSV file.
        picture, terms, about: what else the report shows: a view of the worst poison, the threat
            model and the words for this kind of data, and what ran on what.
    """

    findings: dict[str, str]
    worst_drop: float
    tables: dict[str, list[Row]]
    picture: Picture
    terms: Terms
    about: dict[str, Any]

    def __repr__(self) -> str:
        return "\n\n".join(f"{question}\n{answer}" for question, answer in self.findings.items())

    def html(self) -> str:
        """Render the report.

        Returns:
            One page that needs no other file.
        """
        return render(self)

    def numbers(self) -> dict[str, Any]:
        words: Row = {
            "metric": self.terms.metric,
            "threat_model": self.terms.threat_model.sentences(),
        }
        if self.terms.majority_rate is not None:
            words["majority_rate"] = self.terms.majority_rate
        found = {"findings": self.findings, "worst_drop": self.worst_drop, "tables": self.tables}
        return {"method": "audit", **self.about, **words, **found}

    def writers(self) -> Writers:
        sheets = {f"{k}.csv": functools.partial(write_sheet, v) for k, v in self.tables.items()}
        return {PAGE: lambda path: path.write_text(self.html(), "utf-8"), **sheets}
