"""Writes docs/api.md from the exports' docstrings.

python docs/make_api.py
"""

import inspect
import re
import textwrap
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxpoison

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

Everything that `import jaxpoison` exports; other modules may change without notice. This page is
made from the docstrings by `python docs/make_api.py`, and `help()` shows the same text.

`key` is a `jax.random.key`. Bad input raises `InputError`, a `ValueError`. The examples run as
tests, where `graph` is `datasets.synthetic(0, 300, 3, 200)` and `kg` is `synthetic_kg(0, 60)`.
"""
SECTION = re.compile(
    r"^(Args|Attributes|Returns|Raises|Example):\n((?:(?:    .*)?\n)+)", re.MULTILINE
)


def exports() -> Iterator[tuple[str, Any]]:
    """The top level's own, and then each module's."""
    found = {name: getattr(jaxpoison, name) for name in jaxpoison.__all__}
    modules = {name: it for name, it in found.items() if isinstance(it, types.ModuleType)}
    yield from ((name, it) for name, it in found.items() if name not in modules)
    for prefix, module in modules.items():
        yield from ((f"{prefix}.{name}", getattr(module, name)) for name in module.__all__)


def is_documented(export: Any) -> bool:
    """Functions and classes are; constants and type aliases have no docstring of their own."""
    return callable(export) and str(getattr(export, "__module__", "")).startswith("jaxpoison")


def members(kind: type) -> Iterator[tuple[str, Any]]:
    """The methods and properties that the class itself defines and describes."""
    for name in vars(kind):
        member = getattr(kind, name, None)
        function = getattr(member, "fget", member)
        if not name.startswith("_") and is_documented(function) and function.__doc__:
            yield name, member


def signature(export: Any) -> str:
    """Names, and the defaults that are plain values. A class's fields are in its docstring."""
    if not inspect.isroutine(export):
        return ""
    parts = []
    for name, parameter in inspect.signature(export).parameters.items():
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind == parameter.KEYWORD_ONLY and not any(it[0] == "*" for it in parts):
            parts.append("*")
        default = parameter.default
        shown = repr(default) if isinstance(default, str | int | float | None) else "..."
        parts.append(stars + name + f"={shown}" * (default is not parameter.empty))
    return f"({', '.join(part for part in parts if part != 'self')})"


def markdown(docstring: str) -> str:
    def section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if title == "Example":
            return f"```pycon\n{body}\n```\n\n"
        if title == "Returns":
            return f"Returns: {body}\n\n"
        items = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", body, flags=re.MULTILINE)
        return items.replace("\n    ", "\n  ") + "\n\n"

    return SECTION.sub(section, inspect.cleandoc(docstring) + "\n").strip()


def page() -> str:
    parts, module, seen = [OPENING.strip()], None, dict[int, str]()
    for name, export in exports():
        if (prefix := name.rpartition(".")[0]) != module:
            module = prefix
            parts.append(f"## jaxpoison.{prefix}".rstrip("."))
            parts.append(markdown((getattr(jaxpoison, prefix) if prefix else jaxpoison).__doc__))
        parts.append(f"### `{name}{signature(export)}`")
        if not is_documented(export):
            values = isinstance(export, tuple | dict)
            parts.append(", ".join(f"`{it}`" for it in export) if values else f"`{export}`")
        elif seen.setdefault(id(export), name) != name:
            parts.append(f"The same as `{seen[id(export)]}`.")
        else:
            parts.append(markdown(export.__doc__))
            for inner, member in members(export) if inspect.isclass(export) else ():
                parts.append(f"#### `{name}.{inner}{signature(member)}`")
                parts.append(markdown(member.__doc__))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
