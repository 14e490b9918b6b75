"""What every attack on edges or on labels sets up before it searches."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.stats import rankdata

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.drivers import driver, named_after
from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.hosts import broadcast_from_leader
from jaxpoison.flips.config import EdgeConfig, FlipConfig, LabelConfig
from jaxpoison.flips.edge_moves import EdgeMoves, EdgeRules, SimilarEnds
from jaxpoison.flips.label_moves import LabelMoves
from jaxpoison.flips.problem import FlipProblem, Flips, Moves
from jaxpoison.flips.result import FlipResult
from jaxpoison.graph.attacks.attacker import Attacker
from jaxpoison.graph.attacks.targets import controlled
from jaxpoison.graph.data.convert import GraphLike
from jaxpoison.graph.data.similarity import Similarity
from jaxpoison.graph.defences.suspect_labels import trusted_scores
from jaxpoison.graph.models.victim import blinded
from jaxpoison.graph.surrogate.objective import Objective

# In a long episode one flip changes little, so there the number of refits is what is fixed.
MOST_REFITS = 128
# What stealth allows; the configs' docstrings put it into words.
LEAST_ALIKE_SHARE, FLIPS_FOR_AN_EDGE, DOUBTED_SHARE = 0.25, 0.5, 0.5


@dataclasses.dataclass(frozen=True)
class FlipContext(Attacker):
    """The host's view of an attack that flips. Subclasses say what is flipped."""

    threat: ClassVar[str]
    config: ClassVar[type[FlipConfig]]

    @classmethod
    def of(cls, key: Array, graph: GraphLike, cfg: FlipConfig) -> Self:
        kind = type(cfg).__name__
        require(isinstance(cfg, cls.config), f"cfg must be {cls.threat}.Config, not {kind}")
        context = cls(cls.checked(key, graph, cfg), cfg, *jax.random.split(key, 3))
        if context.slots > context.most_flips:
            raise context.unspendable(context.most_flips)
        return context

    @property
    def each(self) -> int:
        """The flips for each target or, without targets, in all."""
        raise NotImplementedError

    @property
    def most_flips(self) -> int:
        """A quick bound on how many flips the limits allow."""
        raise NotImplementedError

    def moves(self) -> Moves:
        raise NotImplementedError

    @property
    def slots(self) -> int:
        return self.each * (1 if self.targets is None else len(self.targets))

    @property
    def per_refit(self) -> int:
        return math.ceil(self.slots / MOST_REFITS)

    def turns(self, pairs: np.ndarray) -> np.ndarray:
        """The smallest budget that includes each flip."""
        return 1 + np.arange(len(pairs)) // (self.slots // self.each)

    def unspendable(self, possible: int) -> InputError:
        limits = [name for name in ("controls", "stealth", "evade") if getattr(self.cfg, name)]
        advice = "lower flips" if possible else "relax the limits"
        if self.threat == "labels" and not self.controlled[self.graph.idx_train].any():
            advice = "no control is a training node"
        return InputError(
            f"the budget of {self.slots:,} flips cannot be spent: {possible:,} {self.threat} can "
            f"be flipped{' under ' * bool(limits)}{' and '.join(limits)}; {advice}"
        )

    @functools.cached_property
    def problem(self) -> FlipProblem:
        """The device's view. It trains the clean models, so it is built on first use."""
        task, surrogate = self.on_device(self.graph)
        moves, targets = jax.device_put((self.moves(), self.targets))
        parts = task, self.objective, surrogate, moves, targets
        return FlipProblem(*parts, self.slots, self.per_refit)

    def result(self, flips: Flips, **cost: Any) -> FlipResult:
        flips = broadcast_from_leader(flips)
        pairs = np.array(flips.pairs, np.int64)
        actions = np.where(flips.removes, "remove", "add")
        if self.threat == "labels":
            pairs[:, 1], actions = self.graph.classes[pairs[:, 1]], np.full(len(pairs), "label")
        return FlipResult.of(actions, pairs, self.turns(pairs), **cost)

    def _counted(self, objective: Objective) -> Objective:
        return objective.at(self.graph.idx_test)


class EdgeContext(FlipContext):
    threat, config = "edges", EdgeConfig

    @property
    def each(self) -> int:
        return self.cfg._count(self.graph.num_edges, "edges")

    @property
    def most_flips(self) -> int:
        nodes, sources = self.graph.num_nodes, int(self.rules.sources.sum())
        pairs = sources * (nodes - sources) + math.comb(sources, 2) * (not self.rules.is_direct)
        room = self.rules.room
        return int(min(pairs, room[self.rules.sources].sum(), room.sum() / 2))

    def turns(self, pairs: np.ndarray) -> np.ndarray:
        if not self.rules.is_direct:
            return super().turns(pairs)
        return rankdata(pairs[:, 0], "ordinal") - rankdata(pairs[:, 0], "min") + 1

    @functools.cached_property
    def rules(self) -> EdgeRules:
        graph, is_direct = self.graph, bool(self.cfg.targets and not self.cfg.controls)
        room, sources = np.full(graph.num_nodes, np.inf, np.float32), self.controlled
        if self.cfg.stealth:
            degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
            room = np.maximum(np.floor(FLIPS_FOR_AN_EDGE * degrees), 1).astype(np.float32)
        if is_direct:
            sources = controlled(graph, self.cfg.targets)
            room[sources] = self.each
        return EdgeRules(sources, room, is_direct)

    @functools.cached_property
    def limits(self) -> list[tuple[Similarity, float]]:
        """The least similarity of an added edge's ends, by each measure that counts."""
        graph, evade, limits = blinded(self.graph), self.cfg.evade, []
        if evade:
            limits.append((Similarity.among(graph, evade.measure), evade.threshold))
        if self.cfg.stealth and graph.num_edges:
            cosines = Similarity.among(graph)
            least = np.quantile(cosines.along(graph.edges), LEAST_ALIKE_SHARE)
            limits.append((cosines, float(least)))
        return limits

    def moves(self) -> Moves:
        return EdgeMoves(self.rules, tuple(SimilarEnds.of(*limit) for limit in self.limits))


class LabelContext(FlipContext):
    threat, config = "labels", LabelConfig

    @property
    def each(self) -> int:
        return self.cfg._count(len(self.graph.idx_train), "training labels")

    @property
    def most_flips(self) -> int:
        return int(self.allowed.any(axis=1).sum())

    @functools.cached_property
    def allowed(self) -> np.ndarray:
        """`[training nodes, classes]`: the labels that each may be given."""
        graph, train = self.graph, self.graph.idx_train
        own = np.eye(len(graph.classes), dtype=bool)[graph.positions(train)]
        allowed = ~own & self.controlled[train, None]
        # A class must keep one label, or the victim would lose that output.
        classes, firsts = np.unique(graph.labels[train], return_index=True)
        allowed[firsts[~np.isin(classes, graph.labels[graph.idx_val])]] = False
        if self.cfg.stealth:
            scores = trusted_scores(blinded(graph))[train]
            wrong = np.where(own, -np.inf, scores)
            doubt = wrong.max(axis=1) - scores[own]
            allowed &= np.eye(own.shape[1], dtype=bool)[wrong.argmax(axis=1)]
            allowed &= (doubt >= np.quantile(doubt, 1 - DOUBTED_SHARE))[:, None]
        return allowed

    def moves(self) -> Moves:
        return LabelMoves(jnp.asarray(self.allowed))


def flip_attack(
    kind: type[FlipContext], search: Callable[[Any, bool, Folder], FlipResult]
) -> Callable[..., FlipResult]:
    """Gives `search(context, progress, checkpoint)` the call that all attacks share."""

    def attack(
        key: Array,
        graph: GraphLike,
        cfg: FlipConfig = kind.config(),
        *,
        progress: bool = False,
        checkpoint: Folder = None,
    ) -> FlipResult:
        """
        Args:
            key: a random key. On a CPU, one key gives one poison.
            graph: the clean graph. Its test labels are never read.
            cfg: the threat model and the attacker's models.
            progress: show a progress bar.
            checkpoint: a folder in which to save progress; the same call goes on from there.

        Returns:
            A `FlipResult`, whose `poison` is a `GraphPerturbation`.
        """
        return search(kind.of(key, graph, cfg), progress, checkpoint)

    return driver(named_after(search, attack))
