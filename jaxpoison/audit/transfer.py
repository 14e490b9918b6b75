"""The built-in model to attack when the victim is a callback, which no attack can look into."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from scipy.stats import rankdata

from jaxpoison.kg.calibration import calibration_facts
from jaxpoison.kg.data import KnowledgeGraph
from jaxpoison.kg.recipe import Recipe
from jaxpoison.kg.scene import VICTIM
from jaxpoison.kg.scoring import ModelName
from jaxpoison.kg.training import fit
from jaxpoison.kg.victim import Victim
from jaxpoison.seeding import host_rng
from jaxpoison.storage.checkpoints import Folder

CANDIDATES: tuple[ModelName, ...] = ("transe", "distmult", "complex", "rotate")


def closest_model(key: Array, kg: KnowledgeGraph, recipe: Recipe, checkpoint: Folder) -> Victim:
    """The one that orders validation facts, and corrupted ones, most as the callback does."""
    key = jax.random.fold_in(key, VICTIM)
    probes = calibration_facts(host_rng(key), kg)

    def ranks(score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([rankdata(score(facts)) for facts in probes])

    theirs = ranks(recipe.called(key, recipe.seen(kg)))
    models = (fit(key, kg, name, checkpoint=checkpoint) for name in CANDIDATES)
    return min(models, key=lambda model: np.square(ranks(model.score) - theirs).sum())
