"""Trained knowledge-graph victims as `.npz` files."""

import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxpoison._utils.arrays import read_arrays, require_version, save_arrays
from jaxpoison._utils.errors import InputError, naming, require
from jaxpoison.kg.models.custom import Scorer, model_of
from jaxpoison.kg.models.scoring import MODELS, Embeddings, Relation
from jaxpoison.kg.models.victim import Training, Victim

FORMAT_VERSION = 1
TABLES = ("entities", "relation_vectors", "relation_matrices")
ABOUT = ("name", "slope", "intercept", "names_digest", "facts_digest")


def save_victim(path: str | os.PathLike[str], victim: Victim) -> None:
    """Write a trained embedding model to an `.npz` file, in full or not at all.

    Args:
        path: the file. One that is already there is replaced.
        victim: a `kg.Victim`. Of a `Scorer`, the weights are saved but not the code.
    """
    require(isinstance(victim, Victim), f"victim must be a kg.Victim: {type(victim).__name__}")
    training = victim.training.numeric(victim.kind, warn=True)
    about = {name: getattr(victim, name) for name in ABOUT} | {"training": vars(training)}
    arrays = dict(zip(TABLES, jax.tree.leaves(victim.embeddings), strict=False))
    arrays |= {f"weights_{i}": leaf for i, leaf in enumerate(jax.tree.leaves(victim.weights))}
    text = json.dumps(about, default=np.generic.item)
    save_arrays(path, FORMAT_VERSION, {"about": text, **arrays})


def load_victim(path: str | os.PathLike[str], model: Scorer | None = None) -> Victim:
    """Read a trained embedding model. Nothing is unpickled.

    Args:
        path: a file that `save_victim` or the command line wrote.
        model: for a model of your own, its `Scorer`.

    Returns:
        The `kg.Victim`, with its settings and its calibration.
    """
    with naming(path):
        path = Path(path).expanduser()
        head = read_arrays(path, {"about", "format_version"})
        require("about" in head, "it is not a saved victim")
        require_version(head, FORMAT_VERSION)
        try:
            return _victim(json.loads(str(head["about"])), read_arrays(path), model)
        except InputError:
            raise
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"it is not a saved victim ({error!r})") from error


def _victim(about: dict[str, Any], arrays: dict[str, Any], scorer: Scorer | None) -> Victim:
    name = about.pop("name")
    require(scorer or name in MODELS, f"it is a {name} model; pass its Scorer as model")
    require(name == str(kind := scorer or name), f"it is a {name} model, not {kind}")
    model, training = model_of(kind), Training(**about.pop("training")).for_model(kind)
    relations = Relation(arrays[TABLES[1]], arrays.get(TABLES[2]))
    tables = Embeddings(arrays[TABLES[0]], relations)
    sizes: Any = (len(tables.entities), len(relations.vector), training.dim)
    expected = jax.eval_shape(
        lambda key: (model.init(key, *sizes), model.first_weights(key, sizes[2])), jax.random.key(0)
    )
    structure: Any = jax.tree.structure(expected[1])
    weights = structure.unflatten([arrays[f"weights_{i}"] for i in range(structure.num_leaves)])
    shapes = [jax.tree.map(np.shape, each) for each in ((tables, weights), expected)]
    require(shapes[0] == shapes[1], f"its tables do not fit a {name} model")
    about |= {name: float(about[name]) for name in ("slope", "intercept")}
    numbers = [about["slope"], about["intercept"], *jax.tree.leaves((tables, weights))]
    is_sound = all(each.dtype == np.float32 for each in jax.tree.leaves(tables))
    require(
        is_sound and all(np.isfinite(each).all() for each in numbers),
        "it is damaged: it holds values that are not finite single-precision numbers",
    )
    tables, weights = jax.device_put((tables, weights))
    return Victim(kind, training, tables, weights=weights, **about)
