"""N-Triples and Turtle. Each name is an RDF term as N-Triples spells it."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from jaxpoison._utils.errors import InputError, require
from jaxpoison.io.tables.text import open_output

SUFFIXES = (".nt", ".ttl")
TRIPLE = re.compile(r'\s*(<\S+:\S*>|_:\S+)\s+<\S+:\S*>\s+(<\S+:\S*>|_:\S+|".*)\s*\.\s*')
# RDF has no literal as a subject, so an added fact with one names it by an IRI.
LITERAL = "<urn:jaxpoison:literal:"
BASE = "file:///"


@dataclasses.dataclass(frozen=True)
class Syntax:
    is_turtle: bool
    prefixes: Mapping[str, str]

    def write(self, path: Path, cells: pa.Table, has_header: bool) -> None:
        import pyoxigraph as ox

        lines = (
            f"{LITERAL + quote(s, safe='') + '>' if s[0] == chr(34) else s} {p} {o} .\n"
            for s, p, o in zip(*(column.to_pylist() for column in cells.columns), strict=True)
        )
        triples = ox.parse("".join(lines), ox.RdfFormat.N_TRIPLES)
        form = ox.RdfFormat.TURTLE if self.is_turtle else ox.RdfFormat.N_TRIPLES
        with open_output(path) as stream:
            stream.write(ox.serialize(triples, format=form, prefixes=dict(self.prefixes)))


def read(content: str, name: str, is_turtle: bool) -> tuple[pa.Table, Syntax]:
    """Subjects, predicates and objects. `name` tells the file's blank nodes from another's."""
    import pyoxigraph as ox

    unnamed: dict[str, str] = {}

    def spelled(term: Any) -> str:
        require(not isinstance(term, ox.Triple), "it holds a triple about a triple")
        text = str(term)
        # The parser gives each [] a random name, which would change the split at every reading.
        if is_turtle and re.fullmatch("_:[0-9a-f]{24,32}", text):
            return unnamed.setdefault(text, f"_:{re.sub('[^a-zA-Z0-9]', '_', name)}_{len(unnamed)}")
        return unquote(text[len(LITERAL) : -1]) if text.startswith(LITERAL) else text

    form = ox.RdfFormat.TURTLE if is_turtle else ox.RdfFormat.N_TRIPLES
    parser = ox.parse(content, form, base_iri=BASE)
    try:
        terms = [spelled(t) for q in parser for t in (q.subject, q.predicate, q.object)]
    except SyntaxError as error:
        raise InputError(f"it is not valid {form.name}: {error.msg}") from error
    columns = [pa.array(terms[i::3], pa.string()) for i in range(3)]
    cells = pa.table(columns, names=["subject", "predicate", "object"])
    return cells, Syntax(is_turtle, parser.prefixes)
