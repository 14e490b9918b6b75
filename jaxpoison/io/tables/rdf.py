"""N-Triples, N-Quads and Turtle. Each name is an RDF term as N-Triples spells it."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from jaxpoison._utils.errors import InputError, require
from jaxpoison.io.tables.text import open_output

SUFFIXES = (".nt", ".ttl", ".nq")
TRIPLE = re.compile(r'\s*(<\S+:\S*>|_:\S+)\s+<\S+:\S*>\s+(<\S+:\S*>|_:\S+|".*)\s*\.\s*')
# RDF has no literal as a subject, so an added fact with one names it by an IRI.
LITERAL = "<urn:jaxpoison:literal:"
BASE = "file:///"


def _write(form: Any, prefixes: dict[str, str], path: Path, cells: pa.Table, _: bool) -> None:
    import pyoxigraph as ox

    lines = (
        f"{LITERAL + quote(s, safe='') + '>' if s[0] == chr(34) else s} {' '.join(rest)} .\n"
        for s, *rest in zip(*(c.fill_null("").to_pylist() for c in cells.columns), strict=True)
    )
    quads = ox.parse("".join(lines), ox.RdfFormat.N_QUADS)
    with open_output(path) as stream:
        stream.write(ox.serialize(quads, format=form, prefixes=prefixes))


def read(content: str, name: str, suffix: str) -> tuple[pa.Table, Callable[..., None]]:
    """The terms, and their writer. `name` tells the file's blank nodes from another's."""
    import pyoxigraph as ox

    unnamed: dict[str, str] = {}

    def spelled(term: Any) -> str:
        require(not isinstance(term, ox.Triple), "it holds a triple about a triple")
        text = "" if isinstance(term, ox.DefaultGraph) else str(term)
        # The parser gives each [] a random name, which would change the split at every reading.
        if suffix == ".ttl" and re.fullmatch("_:[0-9a-f]{24,32}", text):
            return unnamed.setdefault(text, f"_:{re.sub('[^a-zA-Z0-9]', '_', name)}_{len(unnamed)}")
        return unquote(text[len(LITERAL) : -1]) if text.startswith(LITERAL) else text

    form: Any = ox.RdfFormat.from_extension(suffix[1:] if suffix in SUFFIXES else "nt")
    names = ["subject", "predicate", "object"] + ["graph_name"] * form.supports_datasets
    parser = ox.parse(content, form, base_iri=BASE)
    try:
        terms = [spelled(getattr(quad, name)) for quad in parser for name in names]
    except SyntaxError as error:
        raise InputError(f"it is not valid {form.name}: {error.msg}") from error
    columns = {name: pa.array(terms[i :: len(names)], pa.string()) for i, name in enumerate(names)}
    return pa.table(columns), functools.partial(_write, form, parser.prefixes)
