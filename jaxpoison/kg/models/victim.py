"""A trained embedding model, and the settings that train one."""

import dataclasses
import functools
import math
import warnings
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy.special import expit

from jaxpoison._utils.drivers import driver, exact_products
from jaxpoison._utils.errors import require, require_counts
from jaxpoison._utils.rates import Rate, is_optax, require_rates
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.models.custom import ModelChoice, model_of
from jaxpoison.kg.models.scoring import Embeddings, Model

FACTS_AT_ONCE = 1024
RATES = ("learning_rate", "relation_rate", "matrix_rate")
# Set by hand for each family of models, and the same for all data.
_DISTANCE = {"dim": 192, "learning_rate": 0.8, "relation_rate": 0.15, "penalty": 3e-4}
_PRODUCT = {"dim": 192, "learning_rate": 0.3, "relation_rate": 0.05, "penalty": 3e-3}
_OWN: dict[str, dict[str, Any]] = {"transr": {"dim": 64, "relation_rate": 0.8}}
# No matrix product scores a user's negatives, so each number costs far more.
_CUSTOM_DIM = {"dim": 64}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """How a victim is trained. A field left at None takes the model's own default.

    Each rate may be a number, which falls linearly to a tenth over the epochs; an Optax schedule
    over the updates, which is followed as it is; or an Optax optimiser. An optimiser updates its
    whole table at every step, so it is slower than the default row-wise Adagrad.

    Attributes:
        dim: real numbers for each entity.
        epochs: passes over the training facts.
        negatives: random entities that each fact is contrasted with, on each side.
        learning_rate: Adagrad's rate for entities.
        relation_rate: Adagrad's rate for relation vectors.
        matrix_rate: Adagrad's rate for TransR's projections, and Adam's for a `Scorer`'s weights.
        penalty: the weight on the size of a fact's entities: squared L2 for distances, N3 for
            products.
    """

    dim: int | None = None
    epochs: int = 32
    negatives: int = 64
    learning_rate: Rate | None = None
    relation_rate: Rate | None = None
    matrix_rate: Rate = 0.005
    penalty: float | None = None

    def for_model(self, model: ModelChoice) -> "Training":
        """Check the settings, and fill in a model's defaults.

        Args:
            model: a name in `MODELS`, or a `Scorer`.

        Returns:
            Settings with no None left.
        """
        given = {name: value for name, value in vars(self).items() if value is not None}
        usual = _DISTANCE if model_of(model).by_distance else _PRODUCT
        settings = usual | (_OWN.get(model, {}) if isinstance(model, str) else _CUSTOM_DIM) | given
        whole = Training(**settings)
        require_counts(whole, "dim", "epochs", "negatives")
        require_rates(whole, *RATES)
        require(0 <= settings["penalty"] < math.inf, f"penalty must be 0 or more: {whole.penalty}")
        even = model not in ("complex", "rotate") or settings["dim"] % 2 == 0
        require(even, f"{model} needs an even dim, not {whole.dim}")
        return whole

    def numeric(self, model: ModelChoice, warn: bool = False) -> "Training":
        """Replace each Optax schedule or optimiser by the model's default rate.

        Args:
            model: a name in `MODELS`, or a `Scorer`.
            warn: say so if any is replaced, as when a victim is saved.

        Returns:
            Complete settings that hold only numbers.
        """
        plain = {name: value for name, value in vars(self).items() if not is_optax(value)}
        if warn and len(plain) < len(vars(self)):
            lost = "Optax rates are not saved: models retrained from this file get default rates"
            warnings.warn(lost, stacklevel=3)
        return Training(**plain).for_model(model)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Victim:
    """A trained and calibrated embedding model, as `kg.fit` returns it.

    Attributes:
        kind: the model's name, or its `Scorer`.
        training: the settings that trained it.
        embeddings: the `entities` table, and the `relations`' `vector` and `matrix` tables.
        slope: the factor from scores to logits, by Platt scaling.
        intercept: the offset of that map.
        names_digest: identifies the entities and relations that it was trained on.
        facts_digest: identifies its training facts.
        weights: a `Scorer`'s shared parameters.
    """

    kind: ModelChoice
    training: Training
    embeddings: Embeddings
    slope: float
    intercept: float
    names_digest: str
    facts_digest: str
    weights: Any = None

    def __repr__(self) -> str:
        return f"Victim({self.name}, {self.training})"

    @property
    def name(self) -> str:
        """The model's name."""
        return str(self.kind)

    @functools.cached_property
    def model(self) -> Model:
        """The pure scoring functions, with any shared weights bound."""
        return model_of(self.kind).with_weights(self.weights)

    @driver
    def score(self, facts: np.ndarray) -> np.ndarray:
        """Score facts. Higher means more plausible.

        Args:
            facts: `[..., 3]` ids of head, relation and tail.

        Returns:
            `[...]` scores.
        """
        facts, tables = np.asarray(facts), self.embeddings
        sizes = (len(tables.entities), len(tables.relations.vector), len(tables.entities))
        require(
            facts.dtype.kind in "iu" and facts.shape[-1:] == (3,),
            "facts must be ids of head, relation and tail; KnowledgeGraph.ids looks names up",
        )
        require(((facts >= 0) & (facts < sizes)).all(), "a fact has an id that the victim lacks")
        flat = facts.reshape(-1, 3).astype(np.int32)
        # In pieces of one size, so that one program serves any count and gives the same digits.
        padded = np.pad(flat, ((0, FACTS_AT_ONCE - len(flat) % FACTS_AT_ONCE), (0, 0)))
        pieces = [_score(self.model, tables, each) for each in padded.reshape(-1, FACTS_AT_ONCE, 3)]
        values = np.concatenate(pieces)[: len(flat)]
        require_finite(values)
        return values.reshape(facts.shape[:-1])

    @driver
    def plausibility(self, facts: np.ndarray) -> np.ndarray:
        """Give the calibrated probability that each fact is true rather than corrupted.

        Args:
            facts: `[..., 3]` ids of head, relation and tail.

        Returns:
            `[...]` probabilities.
        """
        return expit(self.logit(self.score(facts).astype(np.float64)))

    def logit(self, scores: Any) -> Any:
        """Calibrate scores.

        Args:
            scores: from `score`.

        Returns:
            The log odds that their facts are true.
        """
        return self.slope * scores + self.intercept

    def check_names(self, kg: KnowledgeGraph) -> None:
        """Raise `InputError` unless the victim's ids mean what they do in `kg`.

        Args:
            kg: the knowledge graph.
        """
        sizes = len(self.embeddings.entities), len(self.embeddings.relations.vector)
        require(
            self.names_digest == kg.names_digest and sizes == (len(kg.entities), len(kg.relations)),
            "the victim was trained on data with other entities or relations, or another order",
        )


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        problem = "the model gives a score that is not finite; did training diverge?"
        raise FloatingPointError(problem)


@functools.partial(jax.jit, static_argnums=0)
@exact_products
def _score(model: Model, tables: Embeddings, facts: Array) -> Array:
    return jax.vmap(model.score)(*tables.rows(facts))
