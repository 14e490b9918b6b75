"""Which classes and test nodes a poison reaches. Arrays hold the share of seeds that are right."""

from collections.abc import Sequence

import numpy as np

from jaxpoison.audit.backend import Row
from jaxpoison.audit.report.picture import Picture, rings
from jaxpoison.graph.data.graph import Graph

MOST_NODES, MOST_BRANCHES, MOST_LEAVES = 100, 10, 5


def classes(graph: Graph, clean: np.ndarray, attacked: np.ndarray) -> list[Row]:
    names, rows = graph.label_names, []
    for label in np.unique(graph.labels[graph.idx_test]):
        members = graph.idx_test[graph.labels[graph.idx_test] == label]
        before, after = (100 * float(each[members].mean()) for each in (clean, attacked))
        about = {"class": str(names[members[0]]), "test_nodes": len(members)}
        rows.append(about | {"clean": before, "poisoned": after, "drop": before - after})
    return sorted(rows, key=lambda row: -row["drop"])


def nodes(graph: Graph, clean: np.ndarray, attacks: Sequence[np.ndarray]) -> list[Row]:
    """Those that clean victims have right, and that the most attacks turn."""
    ids, names, degrees = graph.node_ids, graph.label_names, np.diff(graph.adjacency().indptr)
    test, after = graph.idx_test, np.mean(attacks, axis=0)
    order = test[np.lexsort((degrees[test], (after - clean)[test]))][:MOST_NODES]
    return [
        {
            "node": str(ids[node]),
            "class": str(names[node]),
            "degree": int(degrees[node]),
            "right_when_clean": float(clean[node]),
            "right_when_poisoned": float(after[node]),
        }
        for node in order[clean[order] > after[order]]
    ]


def picture(
    graph: Graph, poisoned: Graph, touched: np.ndarray, harmed: np.ndarray, attack: str
) -> Picture:
    adjacency, turned = poisoned.adjacency(), np.pad(1.0 * harmed, (0, len(touched) - len(harmed)))
    centre = int(
        np.where(touched, adjacency @ (turned + 0.1 * (adjacency @ turned > 0)), -1).argmax()
    )
    near = [int(node) for node in adjacency[[centre]].indices[:MOST_BRANCHES]]
    shown, branches = [centre, *near], {}
    for node in near:
        leaves = [int(leaf) for leaf in adjacency[[node]].indices if leaf not in shown]
        branches[node] = leaves[:MOST_LEAVES]
        shown += branches[node]
    ids, labels = poisoned.node_ids, poisoned.label_names
    kinds = np.where(touched, "poison", np.where(turned, "harmed", "real"))
    about = {node: (f"{ids[node]} ({labels[node]})", str(kinds[node])) for node in shown}
    among = poisoned.edges[np.isin(poisoned.edges, shown).all(axis=1)].tolist()
    real = np.sort(graph.edges[np.isin(graph.edges, shown).all(axis=1)], axis=1).tolist()
    edges = {(one, other): sorted((one, other)) not in real for one, other in among}
    caption = (
        f"One node that {attack} added or changed, and some of those within two edges of it. "
        "Harmed nodes are test nodes that were classified rightly and now are not."
    )
    return rings(caption, centre, branches, edges, about)
