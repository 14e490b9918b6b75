"""A trained embedding model, and the settings that train one."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy.special import expit

from jaxpoison._utils.drivers import exact_products, single_precision
from jaxpoison._utils.errors import require, require_counts, require_positive
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.custom import ModelChoice, model_of
from jaxpoison.kg.models.scoring import Embeddings, Model

FACTS_AT_ONCE = 1024
_DISTANCE = {"dim": 192, "learning_rate": 0.8, "relation_rate": 0.15, "penalty": 3e-4}
_PRODUCT = {"dim": 192, "learning_rate": 0.3, "relation_rate": 0.05, "penalty": 3e-3}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "transe": _DISTANCE,
    "transr": _DISTANCE | {"dim": 64, "relation_rate": 0.8},
    "rotate": _DISTANCE,
    "distmult": _PRODUCT,
    "complex": _PRODUCT,
}
# No matrix product scores a user's rivals, so each number costs far more.
_CUSTOM_DIM = {"dim": 64}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """How a victim is trained. A field left at None takes the model's own default."""

    dim: int | None = None
    """Real numbers for each entity."""
    epochs: int = 32
    negatives: int = 64
    """Rival entities that each fact is told from, on each side."""
    learning_rate: float | None = None
    """Adagrad's first rate for entities. All rates fall evenly to a tenth."""
    relation_rate: float | None = None
    matrix_rate: float = 0.005
    """The rate for TransR's projections, and for a `Scorer`'s shared weights."""
    penalty: float | None = None
    """The weight on the size of a fact's entities: squared L2 for distances, N3 for products."""

    def for_model(self, model: ModelChoice) -> "Training":
        """These settings, checked, with no None left."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        usual = (_DISTANCE if model_of(model).by_distance else _PRODUCT) | _CUSTOM_DIM
        settings = _DEFAULTS.get(str(model), usual) | given
        whole = Training(**settings)
        require_counts(whole, "dim", "epochs", "negatives")
        require_positive(whole, "learning_rate", "relation_rate", "matrix_rate")
        require(0 <= settings["penalty"] < math.inf, f"penalty must be 0 or more: {whole.penalty}")
        even = model not in ("complex", "rotate") or settings["dim"] % 2 == 0
        require(even, f"{model} needs an even dim, not {whole.dim}")
        return whole


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Victim:
    """Embeddings, with what they were trained on and how their scores map to probabilities."""

    kind: ModelChoice
    training: Training
    embeddings: Embeddings
    slope: float
    intercept: float
    names_digest: str
    facts_digest: str
    weights: Any = None  # a `Scorer`'s shared parameters

    def __repr__(self) -> str:
        return f"Victim({self.name}, {self.training})"

    @property
    def name(self) -> str:
        return str(self.kind)

    @functools.cached_property
    def model(self) -> Model:
        return model_of(self.kind).with_weights(self.weights)

    @single_precision
    def score(self, facts: np.ndarray) -> np.ndarray:
        """The scores of `[..., 3]` ids."""
        return scores(self.model, self.embeddings, facts)

    def plausibility(self, facts: np.ndarray) -> np.ndarray:
        """The calibrated probability that each fact is true rather than corrupted."""
        return expit(self.logit(self.score(facts).astype(np.float64)))

    def logit(self, scores: Any) -> Any:
        return self.slope * scores + self.intercept

    def check_names(self, kg: KnowledgeGraph) -> None:
        sizes = len(self.embeddings.entities), len(self.embeddings.relations.vector)
        require(
            self.names_digest == kg.names_digest and sizes == (len(kg.entities), len(kg.relations)),
            "the victim was trained on data with other entities or relations, or another order",
        )


def scores(model: Model, tables: Embeddings, facts: np.ndarray) -> np.ndarray:
    """In pieces of one size, so that one program serves any count and gives the same digits."""
    facts = np.asarray(facts)
    sizes = (len(tables.entities), len(tables.relations.vector), len(tables.entities))
    require(
        facts.dtype.kind in "iu" and facts.shape[-1:] == (3,),
        "facts must be ids of head, relation and tail; KnowledgeGraph.ids looks names up",
    )
    require(((facts >= 0) & (facts < sizes)).all(), "a fact has an id that the victim lacks")
    flat = facts.reshape(-1, 3).astype(np.int32)
    padded = np.pad(flat, ((0, FACTS_AT_ONCE - len(flat) % FACTS_AT_ONCE), (0, 0)))
    pieces = [_score(model, tables, piece) for piece in padded.reshape(-1, FACTS_AT_ONCE, 3)]
    values = np.concatenate(pieces)[: len(flat)]
    require_finite(values)
    return values.reshape(facts.shape[:-1])


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            "the model gives a score that is not finite; did training diverge?"
        )


@functools.partial(jax.jit, static_argnums=0)
@exact_products
def _score(model: Model, tables: Embeddings, facts: Array) -> Array:
    heads, relations, tails = facts.T
    rows = (tables.entities[heads], tables.relations.take(relations), tables.entities[tails])
    return jax.vmap(model.score)(*rows)
