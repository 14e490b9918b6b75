"""Pooling detectors to find the likeliest poison, and scoring them where the truth is known."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.stats import rankdata

from jaxpoison._utils.errors import require
from jaxpoison.audit.backend import Row
from jaxpoison.graph.data.convert import as_graph
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.defences import detectors as node_detectors
from jaxpoison.graph.defences import flip_detectors
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences import detectors as fact_detectors

Items = Literal["nodes", "edges", "labels"]
# Each detector's scores, and a function from the items' numbers to their names.
Scanned = tuple[dict[str, np.ndarray], Callable[[np.ndarray], list[Row]]]
# Real data is full of hubs and long rows. A training label that nothing bears out says far more.
WEIGHTS = {"degree": 0.3, "feature_length": 0.3, "feature_count": 0.3, "label_disagreement": 2.0}


class Detection(NamedTuple):
    auc: float  # 0.5 is blind; a value near 0 is as telling as one near 1
    precision: float  # among as many top scores as there are poisoned items; ties share
    chance: float  # the precision of a random ranking


def detection(
    scores: np.ndarray, is_poison: np.ndarray, in_role: np.ndarray | bool = True
) -> Detection | None:
    """Over the items that have a score. None if those are all of one kind.

    The AUC compares the poison only with items `in_role`, such as other training nodes, since
    telling a training node from the rest detects nothing.
    """
    scored = ~np.isnan(scores)
    alike = scored & in_role
    count, others = int(is_poison[alike].sum()), int((~is_poison[alike]).sum())
    if not count or not others:
        return None
    auc = (rankdata(scores[alike])[is_poison[alike]].mean() - (count + 1) / 2) / others
    scores, is_poison = scores[scored], is_poison[scored]
    cut = np.sort(scores)[-count]
    above, tied = scores > cut, scores == cut
    found = is_poison[above].sum() + (count - above.sum()) * is_poison[tied].mean()
    return Detection(float(auc), float(found / count), count / len(scores))


def surprise(scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Minus the log of the share of items that score at least as high, weighted so as to add up.

    An item without a score gets the others' mean, so that merely having one is not suspect.
    """
    surprises = {}
    for name, values in scores.items():
        scored = ~np.isnan(values)
        logs = np.log(scored.sum() / rankdata(-values[scored], "max"))
        surprises[name] = np.full(len(values), logs.mean() if len(logs) else 0.0)
        surprises[name][scored] = logs
        surprises[name] *= WEIGHTS.get(name, 1)
    return surprises


def scan(data: Any, top: int | None = None, of: Items | None = None) -> list[Row]:
    """Rank nodes, edges, labels or training facts by how much they look like poison.

    Labels and facts that loading held out are checked too, since the data gave them for training.
    Clean data has top suspects too: a scan ranks, and does not judge.

    Args:
        data: a graph or a knowledge graph.
        top: how many to return; None for all.
        of: what to rank in a graph: "nodes", unless given; "edges"; or training "labels".

    Returns:
        A dict for each, from the most suspect down: its name, each detector's score, the `reason`
        that counted most, and `score`, a weighted sum over the detectors of minus the log of the
        share of items that rank as high.

    Example:
        >>> list(jaxpoison.audit.scan(graph, top=3)[0])[:4]
        ['node', 'label', 'score', 'reason']
    """
    require(top is None or top >= 1, f"top must be at least 1, not {top}")
    choices = get_args(Items)
    require(of in (None, *choices), f"of must be one of {', '.join(choices)}, not {of!r}")
    if isinstance(data, KnowledgeGraph):
        require(of is None, f"a knowledge graph has facts to rank, not {of}")
        scores, names = _facts(data)
    else:
        graph = as_graph(data)
        scores, names = _edges(graph) if of == "edges" else _nodes(graph, of == "labels")
    surprises = np.array(list(surprise(scores).values()))
    total, reasons = surprises.sum(axis=0), list(scores)
    strongest = np.where(np.isnan(np.stack([*scores.values()])), -1, surprises).argmax(axis=0)
    order = np.argsort(-total, kind="stable")[:top]
    return [
        name
        | {"score": float(total[i]), "reason": reasons[strongest[i]]}
        | {k: None if np.isnan(values[i]) else float(values[i]) for k, values in scores.items()}
        for i, name in zip(order, names(order), strict=True)
    ]


def _facts(kg: KnowledgeGraph) -> Scanned:
    def names(order: np.ndarray) -> list[Row]:
        headings = "head", "relation", "tail"
        return [dict(zip(headings, fact, strict=True)) for fact in kg.names(kg.train[order])]

    return fact_detectors.suspicion(kg := _rejoined(kg)), names


def _nodes(graph: Graph, only_labels: bool) -> Scanned:
    ids, labels, nodes = graph.node_ids, graph.label_names, np.arange(graph.num_nodes)
    if only_labels:
        scores = flip_detectors.label_suspicion(graph)
        nodes = nodes[~np.isnan(scores["label_disagreement"])]
    else:
        scores = node_detectors.suspicion(graph, every_label=True)

    def names(order: np.ndarray) -> list[Row]:
        return [
            {"node": str(ids[i]), "label": "" if labels[i] is None else str(labels[i])}
            for i in nodes[order]
        ]

    return {name: values[nodes] for name, values in scores.items()}, names


def _edges(graph: Graph) -> Scanned:
    require(graph.num_edges, "the graph has no edge to rank")
    ids = graph.node_ids

    def names(order: np.ndarray) -> list[Row]:
        return [{"node": str(ids[a]), "partner": str(ids[b])} for a, b in graph.edges[order]]

    return flip_detectors.edge_suspicion(graph), names


def _rejoined(kg: KnowledgeGraph) -> KnowledgeGraph:
    """With the parts that were drawn from the training facts back among them."""
    train = np.concatenate([kg.train, *(getattr(kg, part) for part in kg.drawn)])
    return kg.with_parts(train, kg.valid[: 0 if "valid" in kg.drawn else None], kg.test[:0])
