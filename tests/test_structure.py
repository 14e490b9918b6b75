"""The rules of docs/architecture.md."""

import ast
import collections
import inspect
from pathlib import Path

import networkx as nx
import pytest

import jaxpoison
from jaxpoison import registry

PACKAGE = Path(jaxpoison.__file__).parent
# A layer may import only those to its right. Names that a bar joins import none of each other.
LAYERS = {
    "jaxpoison": "__main__ cli reproduce audit evaluation|datasets|baselines|defences|gcn|models"
    "|edges|labels io nipa|rata|flips graph|kg hdqn base|registry _utils",
    "jaxpoison.graph": "evaluation|statistics|target_report attacks defences surrogate models ops"
    " data",
    "jaxpoison.kg": "evaluation attacks defences surrogate models data",
}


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


def test_no_import_cycle_among_modules(imports):
    assert len(imports) > 100 and not [*nx.simple_cycles(imports)]


@pytest.mark.parametrize(("package", "order"), LAYERS.items())
def test_imports_run_down_the_layers(imports, package, order):
    level = {name: i for i, names in enumerate(order.split()) for name in names.split("|")}

    def layer(module):
        inside = module.startswith(f"{package}.")
        return module.removeprefix(f"{package}.").split(".")[0] if inside else None

    assert {layer(module) for module in imports} - {None} == set(level)
    for importer, imported in imports.edges:
        above, below = layer(importer), layer(imported)
        if above and below and above != below:
            assert level[above] < level[below], f"{importer} imports {imported}"


def test_the_wings_know_nothing_of_each_other_and_the_engine_of_neither(imports):
    def reached(part):
        own = [name for name in imports if f"{name}.".startswith(f"jaxpoison.{part}.")]
        return {f"{it}.".split(".")[1] for name in own for it in nx.descendants(imports, name)}

    assert not reached("nipa") & {"kg", "rata"} and not reached("rata") & {"graph", "nipa"}
    assert not reached("hdqn") & {"kg", "graph"}


def test_no_folder_holds_more_than_16_modules():
    counts = collections.Counter(path.parent for path in PACKAGE.rglob("*.py"))
    assert max(counts.values()) <= 16


@pytest.mark.parametrize("name", registry.entries(registry.Attack))
def test_every_attack_is_called_in_one_way(name):
    signature = inspect.signature(registry.get(registry.Attack, name).load())
    bound = signature.bind("key", "data", "cfg", progress=True, checkpoint="folder")
    assert (bound.arguments["key"], bound.arguments["cfg"]) == ("key", "cfg")
