"""What an attacker has in hand: the data, a clean victim, the targets and the price of a fact."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from scipy.special import expit

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.compiled import release_if_many
from jaxpoison._utils.errors import require
from jaxpoison._utils.fingerprint import fingerprint
from jaxpoison._utils.hosts import require_same
from jaxpoison._utils.memory import ATTACK_OVERHEAD, require_room
from jaxpoison._utils.seeding import host_rng
from jaxpoison.kg.attacks.config import AttackConfig, parse_budget
from jaxpoison.kg.attacks.perturbation import AttackResult, FactPerturbation
from jaxpoison.kg.attacks.targets import draw_targets, eligible_targets, given_targets, target_count
from jaxpoison.kg.data.graph import KnowledgeGraph, first_occurrences
from jaxpoison.kg.data.incidence import Incidence
from jaxpoison.kg.models.scoring import Embeddings, Model
from jaxpoison.kg.models.train import fit, training_needs
from jaxpoison.kg.models.victim import Training, Victim

VICTIM, TARGETS, DIRECT_ADD, SHORTLIST, SEARCH, STAND_IN = range(6)
# Of the victim's tables: the victim, a stand-in, a copy on the host and one in the making.
TABLE_COPIES = 4


@dataclasses.dataclass(frozen=True, eq=False)
class AttackContext:
    """What every attack on facts starts from. One key gives all the same victim and targets.

    Attributes:
        key, kg, cfg: as the attack was given them.
        victim: a clean model.
        targets: `[targets, 3]` ids.
    """

    key: Array
    kg: KnowledgeGraph
    cfg: AttackConfig
    victim: Victim
    targets: np.ndarray

    @classmethod
    def of(
        cls,
        key: Array,
        kg: KnowledgeGraph,
        cfg: AttackConfig,
        victim: Victim | None = None,
        progress: bool = False,
        checkpoint: Folder = None,
        needs: Callable[[int], dict[str, float]] = lambda targets: {},
    ) -> Self:
        """Check the input, train the victim unless one is given, and draw the targets.

        Args:
            key: seeds the victim and the draw.
            kg: the clean data.
            cfg: the victim's kind and the targets.
            victim: a model that is already trained on `kg`, or None.
            progress: show a progress bar.
            checkpoint: a folder in which to save the training's progress.
            needs: from a number of targets to the search's own bytes, by the advice that would
                shrink them.

        Returns:
            The context.
        """
        require(isinstance(kg, KnowledgeGraph), f"kg must be a KnowledgeGraph: {type(kg).__name__}")
        require(isinstance(cfg, AttackConfig), f"cfg must be a rata.Config: {type(cfg).__name__}")
        require_same(lambda: fingerprint(key, kg, cfg, victim))
        rng = host_rng(jax.random.fold_in(key, TARGETS))
        facts = eligible_targets(rng, kg, cfg) if cfg.draws_targets else given_targets(kg, cfg)
        count, budgets = target_count(facts, cfg), parse_budget(cfg.budget)[0]
        require(
            budgets.shape in ((), (count,)),
            f"budget lists {budgets.size} risks, but there are {count} targets",
        )
        if victim is not None:
            check_victim(victim, kg, cfg)
        training = victim.training if victim else cfg.training
        tables = training_needs(kg, cfg.model, training, TABLE_COPIES)
        require_room("the attack", tables | needs(count), overhead=ATTACK_OVERHEAD)
        release_if_many()
        if victim is None:
            own_key = jax.random.fold_in(key, VICTIM)
            victim = fit(own_key, kg, cfg.model, training, progress=progress, checkpoint=checkpoint)
        targets = draw_targets(rng, facts, victim, cfg) if cfg.draws_targets else facts
        return cls(key, kg, cfg, victim, targets)

    def result(self, facts: Any, removed: Any = ()) -> AttackResult:
        """Finish an attack of your own.

        Args:
            facts, removed: the facts to add and to remove, by name or by id.

        Returns:
            What the attack should return. No budget is enforced.
        """
        about = self.targets, self.victim, self.cfg.goal, removed
        poison, count = FactPerturbation.create(self.kg, facts, *about), len(self.targets)
        spent = np.bincount(poison.target + 1, poison.risk, count + 1)[1:]
        return AttackResult(poison=poison, victim=self.victim, budgets=spent + np.inf, spent=spent)

    def stream(self, purpose: int) -> Array:
        """Give each purpose a key of its own, so that all methods share victim and targets.

        Args:
            purpose: a number for what the key will draw. The library uses 0 to 5.

        Returns:
            A key that follows from the attack's.
        """
        return jax.random.fold_in(self.key, purpose)

    @functools.cached_property
    def incidence(self) -> Incidence:
        return Incidence(self.kg.train, len(self.kg.relations))

    @functools.cached_property
    def host_tables(self) -> Embeddings:
        return jax.device_get(self.victim.embeddings)

    @property
    def anchors(self) -> np.ndarray:
        """`[targets, 2]`: each target's head and tail."""
        return self.targets[:, ::2]

    @functools.cached_property
    def gain_directions(self) -> np.ndarray:
        """`[targets, 2, dim]`: the gradient of the attacker's gain for each anchor's embedding."""
        slopes = _score_gradients(self.victim.model, self.victim.embeddings, self.targets)
        return self.cfg.sign * np.asarray(slopes)

    def price(self, facts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Price facts that are already scored, whether or not they may be added.

        Args:
            facts: `[..., 3]` ids.
            scores: the victim's `[...]` scores for them.

        Returns:
            `[...]` risks.
        """
        plausibility = expit(self.victim.logit(scores.ravel()))
        risks = np.asarray(self.cfg.fact_risk(facts.reshape(-1, 3), plausibility))
        require(risks.shape == plausibility.shape, "fact_risk must return one risk for each fact")
        require((risks >= 0).all(), "fact_risk returned a risk that is negative or not a number")
        if len(self.kg.literals):
            risks = np.where(np.isin(facts[..., 0], self.kg.literals).ravel(), np.inf, risks)
        return risks.reshape(scores.shape)

    def risks(self, facts: np.ndarray) -> np.ndarray:
        """Price facts exactly.

        Args:
            facts: `[..., 3]` ids.

        Returns:
            `[...]` risks, which are infinite for training facts and targets.
        """
        risks = self.price(facts, self.victim.score(facts).astype(np.float64))
        is_target = np.isin(self.kg.codes(facts), self.kg.codes(self.targets))
        return np.where(self.kg.in_training(facts) | is_target, np.inf, risks)

    def first_legal(self, ranked: np.ndarray) -> np.ndarray:
        """Choose among ranked facts.

        Args:
            ranked: `[n, 3]` ids, best first.

        Returns:
            The first `cfg.facts` distinct ones that may be added.
        """
        usable = np.isfinite(self.risks(ranked)) & first_occurrences(self.kg.codes(ranked))
        return ranked[usable][: self.cfg.facts]


def check_victim(victim: Victim, kg: KnowledgeGraph, cfg: AttackConfig) -> None:
    require(isinstance(victim, Victim), f"victim must be a Victim, not {type(victim).__name__}")
    victim.check_names(kg)
    require(victim.facts_digest == kg.facts_digest, "the victim was trained on other facts")
    require(
        victim.kind == cfg.model,
        f"the victim is a {victim.name} model, but model is set to {cfg.model}",
    )
    require(
        cfg.training == Training() or cfg.training.for_model(cfg.model) == victim.training,
        f"the victim was trained with other settings: {victim.training}",
    )


@functools.partial(jax.jit, static_argnums=0)
def _score_gradients(model: Model, tables: Embeddings, facts: Array) -> Array:
    def gradient(fact: Array) -> Array:
        relation = tables.relations.take(fact[1])
        slope = jax.grad(lambda ends: model.score(ends[0], relation, ends[1]))
        ends = slope(tables.entities[fact[::2]])
        # The two ends of a loop are one row.
        return ends + (fact[0] == fact[2]) * ends[::-1]

    return jax.vmap(gradient)(facts)
