"""Trained knowledge-graph victims as `.npz` files."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpoison.errors import InputError, naming, require
from jaxpoison.io.arrays import read_arrays, require_version
from jaxpoison.io.atomic import write_together
from jaxpoison.kg.scoring import Embeddings, Relation
from jaxpoison.kg.victim import Training, Victim

FORMAT_VERSION = 1
TABLES = ("entities", "relation_vectors", "relation_matrices")


def save_victim(path: str | os.PathLike[str], victim: Victim) -> None:
    """Write `victim` to `path`, in full or not at all."""
    about = vars(victim) | {"training": dataclasses.asdict(victim.training)}
    tables = dict(zip(TABLES, jax.tree.leaves(about.pop("embeddings")), strict=False))
    arrays: dict[str, Any] = {"about": json.dumps(about, default=np.generic.item), **tables}

    def write(partial: Path) -> None:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)

    path = Path(path).expanduser()
    write_together(path.parent, {path.name: write})


def load_victim(path: str | os.PathLike[str]) -> Victim:
    """The victim that `save_victim` wrote."""
    with naming(path):
        arrays: Any = read_arrays(Path(path).expanduser(), {"about", "format_version", *TABLES})
        require_version(arrays, FORMAT_VERSION)
        try:
            about = json.loads(str(arrays["about"]))
            relations = Relation(arrays[TABLES[1]], arrays.get(TABLES[2]))
            tables = Embeddings(arrays[TABLES[0]], relations)
            training = Training(**about.pop("training")).for_model(about["name"])
            victim = Victim(training=training, embeddings=jax.device_put(tables), **about)
            sizes: Any = (len(tables.entities), len(relations.vector), training.dim)
        except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
            raise InputError(f"it is not a saved victim ({error!r})") from error
        expected = jax.eval_shape(lambda: victim.model.init(jax.random.key(0), *sizes))
        shapes = [jax.tree.map(np.shape, each) for each in (tables, expected)]
        require(shapes[0] == shapes[1], f"its tables do not fit a {victim.name} model")
        return victim
