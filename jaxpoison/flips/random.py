"""The controls: flips that no gradient chose, within the same limits as the attacks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxpoison._utils.checkpoints import Folder
from jaxpoison._utils.seeding import host_rng
from jaxpoison._utils.timing import Stopwatch
from jaxpoison.flips.context import EdgeContext, FlipContext, LabelContext
from jaxpoison.flips.problem import Flips
from jaxpoison.flips.result import FlipResult
from jaxpoison.graph.attacks.random import draw


class _Flipper:
    """Draws legal edge flips one at a time, at a cost that does not grow with the graph."""

    def __init__(self, context: EdgeContext) -> None:
        self.context, self.rng = context, host_rng(context.search_key)
        self.adjacency = context.graph.adjacency()
        self.edges = np.diff(self.adjacency.indptr)
        self.used, self.flipped = np.zeros_like(self.edges), dict[int, list[int]]()
        self.everyone, self.sources = np.arange(len(self.edges)), context.rules.sources.nonzero()[0]
        self.closed = np.zeros((2, len(self.edges)), bool)
        self.made: list[tuple[int, int, bool]] = []

    def flip(self, wanted: Callable[..., Any], only_removes: bool = False) -> bool:
        """Make a random legal flip for which `wanted(source, partners, linked)` holds, if any."""
        pool, closed = self.sources, self.closed[int(only_removes)]
        while (source := draw(self.rng, pool, lambda nodes: nodes[~closed[nodes]])) is not None:
            if self._flip_at(source, wanted, only_removes):
                return True
            closed[source] = True
        return False

    def _flip_at(self, source: int, wanted: Callable[..., Any], only_removes: bool) -> bool:
        context, (start, end) = self.context, self.adjacency.indptr[source : source + 2]
        neighbours, done = self.adjacency.indices[start:end], self.flipped.get(source, [])

        def legal(partners: np.ndarray) -> np.ndarray:
            linked, admitted = np.isin(partners, neighbours), ~np.isin(partners, done)
            is_open = admitted & wanted(source, partners, linked)
            for similarity, least in context.limits:
                admitted &= similarity.between(np.array([source]), partners)[0] >= least
            now = self.edges, self.used
            return partners[
                is_open & context.rules.allow((source, partners), linked, admitted, now)
            ]

        if (
            partner := draw(self.rng, neighbours if only_removes else self.everyone, legal)
        ) is None:
            return False
        self.made.append((source, partner, removes := partner in neighbours))
        for node, other in (source, partner), (partner, source):
            self.flipped.setdefault(node, []).append(other)
            self.edges[node] += 1 - 2 * removes
            self.used[node] += 1
        return True

    def finish(self, flip: Callable[[], bool]) -> Flips:
        while len(self.made) < self.context.slots:
            if not flip():
                raise self.context.unspendable(len(self.made))
        made = np.array(self.made)
        return Flips.of(made[:, :2], made[:, 2], len(made), len(self.edges))


def _timed(context: FlipContext, make: Callable[[], Flips]) -> FlipResult:
    with Stopwatch() as watch:
        flips = make()
    return context.result(flips, steps=context.slots, search_seconds=watch.run_seconds)


def random_edges(context: EdgeContext, progress: bool, checkpoint: Folder) -> FlipResult:
    """Flip random pairs of nodes, which on a sparse graph adds edges: the control.

    Example:
        >>> result = jaxpoison.edges.random(key, graph, jaxpoison.edges.Config(flips=10))
        >>> len(result.changes(graph))
        10
    """
    flipper = _Flipper(context)
    return _timed(context, lambda: flipper.finish(lambda: flipper.flip(lambda *_: True)))


def dice(context: EdgeContext, progress: bool, checkpoint: Folder) -> FlipResult:
    """DICE (Waniek et al., 2018): by a coin, remove an edge within a class or add one between two.

    Clean models' predictions stand in for the labels that the attacker lacks.
    """
    graph, flipper = context.graph, _Flipper(context)
    kinds = context.clean_logits[0].mean(axis=0).argmax(axis=0)
    known = np.r_[graph.idx_train, graph.idx_val]
    kinds[known] = graph.positions(known)

    def wanted(source: int, partners: np.ndarray, linked: np.ndarray) -> np.ndarray:
        return (kinds[partners] == kinds[source]) == linked

    def flip() -> bool:
        is_removed = flipper.rng.random() < 0.5 and flipper.flip(wanted, only_removes=True)
        return is_removed or flipper.flip(wanted)

    return _timed(context, lambda: flipper.finish(flip))


def random_labels(context: LabelContext, progress: bool, checkpoint: Folder) -> FlipResult:
    """Give random training nodes a random wrong label: the control."""
    rng, allowed, slots = host_rng(context.search_key), context.allowed, context.slots

    def make() -> Flips:
        rows = rng.permutation(np.flatnonzero(allowed.any(axis=1)))[:slots]
        labels = (allowed[rows] + rng.random(allowed[rows].shape)).argmax(axis=1)
        pairs = np.stack([context.graph.idx_train[rows], labels], axis=1)
        return Flips.of(pairs, np.zeros(slots), slots, context.graph.num_nodes)

    return _timed(context, make)
