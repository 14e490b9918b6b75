"""The manual against the code: its commands parse, its links lead somewhere, and it is complete."""

import re
import shlex
from pathlib import Path

import pytest

from jaxpoison import cli

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXECUTED = {"README.md", "your-own.md", "rata.md", "audit.md", "tutorial.md", "jax.md"}


def test_every_command_parses():
    blocks = re.findall(r"```sh\n(.*?)```", "".join(PAGES.values()), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ")
    commands = re.findall(r'jaxpoison ((?:attack|audit|scan|reproduce) [^\n#"]*)', lines)
    assert len(commands) > 15 and all(cli.parse(shlex.split(each)) for each in commands)


def test_only_pages_that_the_tests_execute_hold_python():
    assert {path.name for path, text in PAGES.items() if "```python" in text} == EXECUTED


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
