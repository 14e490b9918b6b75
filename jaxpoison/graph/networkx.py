"""NetworkX graphs, in and out. Only `to_networkx` imports it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpoison.errors import InputError, require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.draft import Draft
from jaxpoison.graph.split import MASKS, PARTS, WORDS, from_words

LABELS, FEATURES = ("label", "y"), ("features", "x")


@dataclasses.dataclass(frozen=True)
class _Source:
    network: Any
    label: str = LABELS[0]
    widths: tuple[tuple[str, int | None], ...] = ()  # each feature attribute; None for a scalar


def from_networkx(
    network: Any,
    label: str | None = None,
    features: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Graph:
    """Read any kind of NetworkX graph from its nodes' attributes.

    `label` names one (by default `label` or `y`), and `features` one or several, of numbers or
    vectors (by default `features` or `x`). The split is in `split`, or in PyG's three masks.
    """
    ids, rows = list(network), [row for _, row in network.nodes(data=True)]
    present = {name: None for row in rows for name in row}
    label = label or next((name for name in LABELS if name in present), LABELS[0])
    if features is None:
        features = [name for name in FEATURES if name in present][:1]
    names = [features] if isinstance(features, str) else list(features)
    for name in (label, *names):
        require(name in present, f"no node has the attribute {name!r}; there are {list(present)}")
    blocks = [_feature(name, ids, rows) for name in names]
    split = from_words([row.get("split") for row in rows], lambda node: f"node {ids[node]!r}")
    for part, mask in MASKS.items():
        if mask in present:
            split[part] = np.array([bool(row.get(mask)) for row in rows])
    number, edges = {node: i for i, node in enumerate(ids)}, [*network.edges(data="weight")]
    widths = [block.shape[1] if block.ndim == 2 else None for block in blocks]
    unused = [str(n) for n in present if n not in (label, *names, *MASKS.values(), "split")]
    unused = [name for name in unused if name != "injected"]
    draft = Draft(
        size=len(ids),
        ends=([number[edge[0]] for edge in edges], [number[edge[1]] for edge in edges]),
        weights=np.array([1 if weight is None else weight for *_, weight in edges], object),
        directed=network.is_directed(),
        features=np.column_stack(blocks) if blocks else None,
        labels=np.fromiter((row.get(label) for row in rows), object, len(rows)),
        split=split,
        injected=[i for i, row in enumerate(rows) if row.get("injected") is True],
        ids=ids,
        source=_Source(network.copy(), label, tuple(zip(names, widths, strict=True))),
        changes=[f"attributes not used as features: {', '.join(unused)}"] * bool(unused),
    )
    return Graph.of(draft, seed)


def to_networkx(graph: Graph) -> Any:
    """With each node's `split` and whether it is `injected`.

    A graph that came from NetworkX keeps its class, its attributes and its own edges.
    """
    import networkx as nx

    source = graph.source
    if isinstance(source, _Source):
        network, known = source.network.copy(), len(source.network)
    else:
        widths = () if graph.featureless else ((FEATURES[0], graph.features.shape[1]),)
        source, network, known = _Source(None, widths=widths), nx.Graph(), 0
    ids, labels = graph.node_ids, graph.label_names
    rows = graph.features.to_scipy()[known:].toarray() if source.widths else None
    for node in range(known, graph.num_nodes):
        attributes, start = {} if labels[node] is None else {source.label: labels[node]}, 0
        for name, width in source.widths:
            values = rows[node - known, start : start + (width or 1)]  # type: ignore[index]
            attributes[name], start = values if width else values.item(), start + len(values)
        network.add_nodes_from([(ids[node], attributes)])
    edges = [(ids[one], ids[other]) for one, other in graph.edges_from(known).tolist()]
    network.add_edges_from(edges + [edge[::-1] for edge in edges] * network.is_directed())
    nx.set_node_attributes(network, dict.fromkeys(ids, False), "injected")
    nx.set_node_attributes(network, {ids[i]: True for i in graph.idx_injected}, "injected")
    for part in PARTS:
        members = [ids[i] for i in getattr(graph, part)]
        nx.set_node_attributes(network, dict.fromkeys(members, WORDS[part][0]), "split")
        if nx.get_node_attributes(network, MASKS[part]):
            flags = dict(zip(ids, graph.mask(part).tolist(), strict=True))
            nx.set_node_attributes(network, flags, MASKS[part])
    return network


def _feature(name: str, ids: list[Any], rows: list[dict[str, Any]]) -> np.ndarray:
    values: list[np.ndarray] = []
    for node, row in zip(ids, rows, strict=True):
        value = np.asarray(row.get(name))
        alike = not values or value.shape == values[0].shape
        if value.dtype.kind not in "biuf" or value.ndim > 1 or not alike:
            raise InputError(
                f"{name!r} of node {node!r} must be a number, or a vector as long as the other "
                f"nodes', not {row.get(name)!r:.60}"
            )
        values.append(value)
    return np.stack(values)
