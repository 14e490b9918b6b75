"""Nested dicts and lists of arrays as `.npz` files."""

import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpoison.errors import InputError, naming, require
from jaxpoison.storage.arrays import read_arrays, require_version, save_arrays

FORMAT_VERSION = 1


def save_tree(path: str | os.PathLike[str], kind: str, tree: Any) -> None:
    """`layout` is the tree as JSON, with the name of an array in each leaf's place."""
    leaves, structure = jax.tree.flatten(tree)
    arrays = {f"leaf_{i}": np.asarray(leaf) for i, leaf in enumerate(leaves)}
    layout = json.dumps(jax.tree.unflatten(structure, list(arrays)))
    save_arrays(path, FORMAT_VERSION, {"kind": kind, "layout": layout, **arrays})


def load_tree(path: str | os.PathLike[str], kind: str) -> Any:
    with naming(path):
        path = Path(path).expanduser()
        head = read_arrays(path, {"kind", "format_version"})
        require(str(head.get("kind")) == kind, f"it is not a saved {kind}")
        require_version(head, FORMAT_VERSION)
        arrays = read_arrays(path)
        try:
            return jax.tree.map(arrays.__getitem__, json.loads(str(arrays["layout"])))
        except (KeyError, ValueError, RecursionError) as error:
            raise InputError(f"the saved {kind} is damaged ({error!r})") from error
