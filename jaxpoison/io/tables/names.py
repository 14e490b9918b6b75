"""When two spellings are one name."""

from typing import Any

import pyarrow.compute as pc


def canonical(names: Any) -> Any:
    """What the spellings of each name share.

    Programs differ in whether an accent is a character of its own and whether a space may break,
    and save 1 as 1.0 in any column that has had a gap.
    """
    if not pc.all(pc.string_is_ascii(names), min_count=0).as_py():
        names = pc.replace_substring(pc.utf8_normalize(names, "NFD"), "\N{NO-BREAK SPACE}", " ")
    if pc.any(pc.ends_with(names, "0")).as_py() and pc.any(pc.match_substring(names, ".0")).as_py():
        names = pc.replace_substring_regex(names, r"^(-?\d+)\.0+$", r"\1")
    return names
