"""The likeliest poison in data whose truth is unknown."""

from typing import Any

import numpy as np

from jaxpoison._utils.errors import require
from jaxpoison.audit.backend import Row
from jaxpoison.audit.detection import surprise
from jaxpoison.graph.data.convert import as_graph
from jaxpoison.graph.defences import detectors as node_detectors
from jaxpoison.kg.data.graph import KnowledgeGraph
from jaxpoison.kg.defences import detectors as fact_detectors


def scan(data: Any, top: int | None = None) -> list[Row]:
    """Rank nodes, or training facts, by how much they look like poison.

    Labels and facts that loading held out are checked too, since the data gave them for training.
    Clean data has top suspects too: a scan ranks, and does not judge.

    Args:
        data: a graph or a knowledge graph.
        top: how many to return; None for all.

    Returns:
        A dict for each, from the most suspect down: its name, each detector's score, the `reason`
        that counted most, and `score`, a weighted sum over the detectors of minus the log of the
        share of items that rank as high.

    Example:
        >>> list(jaxpoison.audit.scan(graph, top=3)[0])[:4]
        ['node', 'label', 'score', 'reason']
    """
    require(top is None or top >= 1, f"top must be at least 1, not {top}")
    on_facts = isinstance(data, KnowledgeGraph)
    if on_facts:
        scores = fact_detectors.suspicion(data := _rejoined(data))
    else:
        scores = node_detectors.suspicion(data := as_graph(data), every_label=True)
    surprises = np.array(list(surprise(scores).values()))
    total, reasons = surprises.sum(axis=0), list(scores)
    strongest = np.where(np.isnan([*scores.values()]), -1, surprises).argmax(axis=0)
    order = np.argsort(-total, kind="stable")[:top]
    if on_facts:
        headings, names = ("head", "relation", "tail"), data.names(data.train[order])
    else:
        ids, labels = data.node_ids, data.label_names
        headings = ("node", "label")  # type: ignore[assignment]
        names = [(str(ids[i]), "" if labels[i] is None else str(labels[i])) for i in order]
    return [
        dict(zip(headings, name, strict=True))
        | {"score": float(total[i]), "reason": reasons[strongest[i]]}
        | {k: None if np.isnan(values[i]) else float(values[i]) for k, values in scores.items()}
        for i, name in zip(order, names, strict=True)
    ]


def _rejoined(kg: KnowledgeGraph) -> KnowledgeGraph:
    """With the parts that were drawn from the training facts back among them."""
    train = np.concatenate([kg.train, *(getattr(kg, part) for part in kg.drawn)])
    return kg.with_parts(train, kg.valid[: 0 if "valid" in kg.drawn else None], kg.test[:0])
