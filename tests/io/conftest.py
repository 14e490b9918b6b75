import ast
import re
import shlex

import pytest

from jaxpoison import InputError, cli, datasets


@pytest.fixture
def advice():
    """The options that loading asks for, as keywords. The command line must give the same."""

    def ask(path, cause, **given):
        with pytest.raises(InputError, match=cause) as error:
            datasets.load(path, **given)
        found = re.findall(
            r"(--\S+(?: '[^']*'| \S+)?) \(in Python, (\w+)=(.+?)\)", str(error.value)
        )
        for flag, name, value in found:
            parsed = cli.parse(["scan", str(path), *shlex.split(flag)]).columns
            assert getattr(parsed, name) == ast.literal_eval(value)
        return [given | {name: ast.literal_eval(value)} for _, name, value in found]

    return ask
