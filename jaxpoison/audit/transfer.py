"""The built-in model to attack when the victim is a callback, which no attack can look into."""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array
from scipy.stats import rankdata

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.context import VICTIM
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.calibration import calibration_facts
from jaxpoison.kg.models.scoring import ModelName
from jaxpoison.kg.models.spec import VictimSpec
from jaxpoison.kg.models.train import fit
from jaxpoison.kg.models.victim import Victim

CANDIDATES: tuple[ModelName, ...] = ("transe", "distmult", "complex", "rotate")


def closest_model(key: Array, kg: KnowledgeGraph, recipe: VictimSpec, checkpoint: Folder) -> Victim:
    """The one that orders validation facts, and corrupted ones, most as the callback does."""
    key = jax.random.fold_in(key, VICTIM)
    probes = calibration_facts(host_rng(key), kg)

    def ranks(score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([rankdata(score(facts)) for facts in probes])

    theirs = ranks(recipe.called(key, recipe.seen(kg)))
    models = (fit(key, kg, name, checkpoint=checkpoint) for name in CANDIDATES)
    return min(models, key=lambda model: np.square(ranks(model.score) - theirs).sum())
