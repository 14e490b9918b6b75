"""The rules of docs/architecture.md."""

import ast
import inspect
from pathlib import Path

import networkx as nx
import pytest

import jaxpoison
from jaxpoison.cli import facts, graphs

PACKAGE = Path(jaxpoison.__file__).parent


@pytest.fixture(scope="module")
def imports():
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    found = nx.DiGraph()
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module in files:
                inner = (f"{node.module}.{each.name}" for each in node.names)
                found.add_edges_from((name, m if m in files else node.module) for m in inner)
    return found


def parts(imports):
    def part(name):
        return f"{name}.".split(".")[1]

    return nx.DiGraph((part(a), part(b)) for a, b in imports.edges if part(a) != part(b))


def test_no_import_cycle_among_modules_or_packages(imports):
    assert len(imports) > 100
    assert not [*nx.simple_cycles(imports)] and not [*nx.simple_cycles(parts(imports))]


def test_the_wings_know_nothing_of_each_other_and_the_engine_of_neither(imports):
    below = {name: nx.descendants(parts(imports), name) for name in ("nipa", "rata", "hdqn")}
    assert not below["nipa"] & {"kg", "rata"} and not below["rata"] & {"graph", "nipa"}
    assert not below["hdqn"] & {"kg", "graph"}


@pytest.mark.parametrize("attack", [*graphs.METHODS.values(), *facts.METHODS.values()])
def test_every_attack_is_called_in_one_way(attack):
    bound = inspect.signature(attack).bind("key", "data", "cfg", progress=True, checkpoint="folder")
    assert (bound.arguments["key"], bound.arguments["cfg"]) == ("key", "cfg")
