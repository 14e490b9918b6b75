"""The peers' side of `suite.py`. Each function prepares a call that takes a seed.

A call that returns a float has timed itself: that is its seconds.
"""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import features
import jax
import scipy.sparse as sp
from inputs import Data

from jaxpoison import defences, kg
from jaxpoison import nipa as our_nipa
from jaxpoison.graph.attacks.context import AttackContext

Call = Callable[[int], Any]
PEER_STEPS = 2


def _layout(data: Data) -> str:
    return "dense" if data.kind == "dense" else "csr"


def load_graph(data: Data) -> Call:
    import networkx as nx
    import pandas as pd

    def load(seed: int) -> Any:
        nodes, edges = (pd.read_csv(data.graph_path / name) for name in ("nodes.csv", "edges.csv"))
        return nodes, nx.from_pandas_edgelist(edges)

    return load


def load_facts(data: Data) -> Call:
    from pykeen.triples import TriplesFactory

    def load(seed: int) -> Any:
        train, *others = (data.facts_path / f"{part}.tsv" for part in ("train", "valid", "test"))
        first = TriplesFactory.from_path(train)
        names = {"entity_to_id": first.entity_to_id, "relation_to_id": first.relation_to_id}
        return [TriplesFactory.from_path(path, **names) for path in others]

    return load


def statistics(data: Data) -> Call:
    """Only the two costly ones, and paths only within the largest component."""
    import networkx as nx

    graph = nx.from_scipy_sparse_array(data.graph.adjacency())
    largest = graph.subgraph(max(nx.connected_components(graph), key=len)).copy()
    return lambda seed: (nx.triangles(graph), nx.average_shortest_path_length(largest))


def twin(data: Data, name: str) -> Call:
    import twins

    graph, layout = data.graph, "dense" if name == "SGC" else _layout(data)
    return lambda seed: twins.twin_fit(name, graph, layout, seed, epochs=features.EPOCHS)[0]


def pruning(data: Data, measure: str) -> Call:
    import peers

    model = peers.deeprobust_defences().GCNJaccard(
        1, 1, 1, binary_feature=measure == "jaccard", device="cpu"
    )
    model.threshold = defences.Pruning().threshold
    rows, adjacency = data.graph.dense_features(), sp.csr_matrix(data.graph.adjacency())
    return _quiet(lambda seed: model.drop_dissimilar_edges(rows, adjacency))


def low_rank(data: Data) -> Call:
    import peers

    model, adjacency = (
        peers.deeprobust_defences().GCNSVD(1, 1, 1, device="cpu"),
        sp.csr_matrix(data.graph.adjacency()),
    )
    return _quiet(lambda seed: model.truncatedSVD(adjacency, defences.LowRank().rank))


def nipa(data: Data) -> Call:
    """As many steps as ours makes on the whole graph, at the pace of its first few."""
    import peers

    context = AttackContext.of(jax.random.key(0), data.graph, our_nipa.Config())
    steps = context.budget.edges * (
        context.long_episodes if context.budget.groups else features.EPISODES
    )
    rate = peers.deeprobust_steps_per_second(data.graph, 0.01, _layout(data), PEER_STEPS, "cpu")
    return lambda seed: steps / rate


def embedding(data: Data, name: str) -> Call:
    import keen

    dim, facts = kg.Training().for_model(name).dim, data.facts
    settings = {**keen.TUNED, "dim": dim, "epochs": features.FACT_EPOCHS}
    return lambda seed: keen.train(facts, name, **settings)


def ranking(data: Data) -> Call:
    import keen

    victim = kg.fit(jax.random.key(0), data.facts, "distmult", features.TRAINING)
    count = min(features.RANKED_FACTS, len(data.facts.test))

    def seconds(batch: int) -> float:
        return count / keen.rank(victim, data.facts, count, batch)["facts_per_second"]

    return lambda seed: min(map(seconds, (4, 16, 64)))


def _quiet(call: Call) -> Call:
    def quietly(seed: int) -> Any:
        with contextlib.redirect_stdout(io.StringIO()):
            return call(seed)

    return quietly
