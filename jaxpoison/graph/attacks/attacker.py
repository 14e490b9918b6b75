"""What every attack on a graph sets up: clean models, an objective and the surrogate."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxpoison._utils.errors import require
from jaxpoison._utils.fingerprint import fingerprint
from jaxpoison._utils.hosts import require_same
from jaxpoison._utils.memory import ATTACK_OVERHEAD, require_room
from jaxpoison._utils.seeding import host_rng
from jaxpoison.graph.attacks.targets import class_position, controlled, numbered
from jaxpoison.graph.data.convert import GraphLike, as_graph
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.models.base import Model, trains_in_search
from jaxpoison.graph.models.padding import padded
from jaxpoison.graph.models.task import Task
from jaxpoison.graph.models.victim import blinded, trained_scores, training_needs
from jaxpoison.graph.surrogate.linear import Surrogate
from jaxpoison.graph.surrogate.objective import Objective
from jaxpoison.graph.surrogate.trained_model import TrainedModel

BELIEF_MODELS = 5  # as many as judge a poison by default, so that the two share compiled code
USUAL_BATCH = 8  # a CPU is fastest while a batch stays in its cache
# The most entries in one of the few dozen `[episodes, classes, nodes]` arrays of a step.
BATCH_NUMBERS = 2**24
# Bytes on the host and the device while a task and its surrogate are built.
NODE_OR_FEATURE_BYTES, ENTRY_BYTES = 1200, 100


@dataclasses.dataclass(frozen=True)
class Attacker:
    """The host's view of an attack. Each kind of attack has a subclass."""

    graph: Graph
    cfg: Any  # an `AttackerConfig`
    arena_key: Array
    search_key: Array
    judge_key: Array

    @staticmethod
    def checked(key: Array, graph: GraphLike, cfg: Any) -> Graph:
        graph = as_graph(graph)
        require(len(graph.classes) > 1, "the training and validation nodes hold only one class")
        require_same(lambda: fingerprint(key, graph, cfg))
        for name in "targets", "controls":
            if ids := getattr(cfg, name):
                numbered(graph, name, ids)
        if cfg.target_class is not None:
            class_position(graph, cfg.target_class)
        return graph

    @property
    def injected(self) -> tuple[int, int]:
        """How many nodes a poison adds, and how many entries their features have."""
        return 0, 0

    @functools.cached_property
    def targets(self) -> np.ndarray | None:
        return self.cfg.targets and numbered(self.graph, "targets", self.cfg.targets)

    @functools.cached_property
    def controlled(self) -> np.ndarray:
        return controlled(self.graph, self.cfg.controls)

    @property
    def batch(self) -> int:
        """Episodes side by side by default. It shapes what is learned, so no device has a say."""
        numbers = len(self.graph.classes) * max(self.graph.features.shape)
        return max(min(USUAL_BATCH, BATCH_NUMBERS // numbers), 1)

    def require_room(self, attack: str, needs: dict[str, float]) -> None:
        """Refuse an attack whose problem, model and own `needs` do not fit together."""
        graph = self.graph
        entries = len(graph.features.data) + self.injected[1] + 2 * graph.num_edges
        problem = NODE_OR_FEATURE_BYTES * sum(graph.features.shape) + ENTRY_BYTES * entries
        model = training_needs(graph, self.cfg.model, BELIEF_MODELS)
        # The models train before and after the search, never beside it.
        needs = max(needs, model, key=lambda each: sum(each.values()))
        needs = needs | {"use fewer features, nodes or edges": problem}
        require_room(attack, needs, overhead=ATTACK_OVERHEAD)

    @functools.cached_property
    def clean_logits(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Of models that learn the training labels, and of ones that learn the validation ones."""
        graph, model = self.graph, self.cfg.model
        keys = jax.random.split(jax.random.split(self.arena_key)[0], BELIEF_MODELS)
        from_train = trained_scores(keys, graph, model)
        if not isinstance(model, Model):
            return from_train, None  # a callback may be slow, or hold a split of its own
        swapped = graph.replace(idx_train=graph.idx_val, idx_val=graph.idx_train)
        return from_train, trained_scores(keys, swapped, model)

    @functools.cached_property
    def unaimed(self) -> Objective:
        """The beliefs about every unlabelled node."""
        return Objective.self_training(self.graph, *self.clean_logits, self.injected[0])

    @functools.cached_property
    def objective(self) -> Objective:
        graph, cfg, injected = self.graph, self.cfg, self.injected[0]
        if cfg.objective == "train_error":
            return Objective.train_error(graph, injected)
        objective = self.unaimed
        if self.targets is not None:
            goal = None if cfg.target_class is None else class_position(graph, cfg.target_class)
            return objective.aimed(graph, self.targets, goal)
        objective = self._counted(objective)
        return objective.balanced() if cfg.objective == "balanced" else objective

    def _counted(self, objective: Objective) -> Objective:
        """At those unlabelled nodes that an attack without targets aims at."""
        return objective

    @functools.cached_property
    def clean_error(self) -> float:
        """The attacker's objective without any poison, as a rate."""
        logits = np.pad(self.clean_logits[0], ((0, 0), (0, 0), (0, self.injected[0])))
        return float(self.objective.mean_error_rate(logits))

    def on_device(self, graph: Graph) -> tuple[Task, Surrogate]:
        """The task and the surrogate for `graph`, less the edges that an evaded defence drops."""
        cfg = self.cfg
        model = cfg.model if trains_in_search(cfg.model) else Model()
        task = model.task(graph).replace(shortcuts=None)
        if cfg.evade:
            graph = graph.replace(edges=cfg.evade(blinded(graph)).edges)
            whole, task = task, model.task(graph).replace(shortcuts=None)
            # Padded back, so that every threshold shares one compiled search.
            task = padded(task, whole) if model.ignores_padding else task
        rng = host_rng(jax.random.split(self.arena_key)[1])
        surrogate = Surrogate.of(rng, graph, cfg.surrogate_penalty, cfg.temperature)
        if cfg.stage == "training":
            return task, surrogate
        scores = self.clean_logits[0][0]
        surrogate = surrogate.imitating(task, self.standardised(scores))
        if self.gives_only_labels:
            # Its distance from a boundary is then better told by the fit alone.
            surrogate = surrogate.replace(frozen=(surrogate.frozen[0], 0 * surrogate.frozen[1]))
        own = None if cfg.evade else TrainedModel.of(cfg.model.predict, graph, self.spread)
        return task, surrogate.replace(model=own)

    @property
    def gives_only_labels(self) -> bool:
        return bool(np.isin(self.clean_logits[0], (0, 1)).all())

    @functools.cached_property
    def spread(self) -> float:
        """Of a trained model's scores across the classes, so that one temperature suits any."""
        return float(np.sqrt(self.clean_logits[0].var(axis=1).mean())) or 1.0

    def standardised(self, scores: np.ndarray) -> np.ndarray:
        return (scores - scores.mean(axis=0, keepdims=True)) / self.spread
