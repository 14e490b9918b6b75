"""Every export describes its arguments and fields, and its examples run."""

import dataclasses
import doctest
import inspect
import re
import runpy
from pathlib import Path

import jax
import pytest

import jaxpoison

API = runpy.run_path(Path(__file__).parents[1] / "docs" / "make_api.py")
EXPORTS = {name: it for name, it in API["exports"]() if API["is_documented"](it)}
CLASSES = {name: it for name, it in EXPORTS.items() if inspect.isclass(it)}
MEMBERS = {f"{name}.{k}": it for name, kind in CLASSES.items() for k, it in API["members"](kind)}
EXAMPLES = {it.__doc__: name for name, it in (EXPORTS | MEMBERS).items() if ">>>" in it.__doc__}
ENTRY_POINTS = [
    "nipa.train",
    "rata.train",
    "evaluate",
    "audit.run",
    "audit.scan",
    "datasets.load",
    "fit",
]


def described(docstring):
    lines = re.findall(r"^ {4}\*{0,2}([\w, *]+):", inspect.cleandoc(docstring), re.MULTILINE)
    return {name.strip(" *") for line in lines for name in line.split(",")}


def test_functions_give_their_arguments_and_results():
    lacking = []
    for name, function in (EXPORTS | MEMBERS).items():
        if inspect.isroutine(function):
            signature = inspect.signature(function)
            missing = set(signature.parameters) - {"self"} - described(function.__doc__)
            returns = signature.return_annotation is not None and "Returns:" not in function.__doc__
            lacking += [(name, missing)] * bool(missing or returns)
    assert len(EXPORTS) > 100 and not lacking


def test_help_shows_every_field():
    lacking = {}
    for name, kind in CLASSES.items():
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        names = {field.name for field in fields} | set(getattr(kind, "_fields", ()))
        known = set().union(*(described(each.__doc__ or "") for each in kind.__mro__))
        if missing := {each for each in names - known if not each.startswith("_")}:
            lacking[name] = missing
    assert not lacking


def test_entry_points_have_examples():
    assert set(ENTRY_POINTS) <= set(EXAMPLES.values())


@pytest.mark.usefixtures("own_registry")
@pytest.mark.parametrize("docstring", EXAMPLES, ids=EXAMPLES.values())
def test_the_example_runs(docstring, graph, kg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"jax": jax, "jaxpoison": jaxpoison, "key": jax.random.key(0), "graph": graph, "kg": kg}
    example = doctest.DocTestParser().get_doctest(docstring, names, "example", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed


def test_the_reference_is_made_from_the_docstrings():
    assert API["PAGE"].read_text("utf-8") == API["page"](), "run python docs/make_api.py"
