"""NetworkX graphs, in and out. Only `to_networkx` imports it."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data.edits import Edits
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.labels import is_same_partition
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import FLAGS, MASKS, YES, from_fields, part_named
from jaxpoison.graph.data.validation import on_host

LABELS, FEATURES = ("label", "y"), ("features", "x", "feat", "feature")


@dataclasses.dataclass(frozen=True)
class _Source:
    network: Any
    label: str = LABELS[0]
    widths: tuple[tuple[str, int | None], ...] = ()  # each feature attribute; None for a scalar
    words: str = "split"
    masks: tuple[tuple[str, str], ...] = ()  # each mask attribute, and its part
    mark: str = "injected"  # the attribute that marks injected nodes


def from_networkx(
    network: Any,
    label: str | None = None,
    features: str | Sequence[str] | None = None,
    seed: int = 0,
    **options: Any,
) -> Graph:
    """Read any kind of NetworkX graph from its nodes' attributes.

    Args:
        network: the split, if any, is an attribute of words or one mask for each part.
        label: the attribute of the labels; by default `label` or `y`.
        features: one attribute or several, of numbers or vectors; by default the first
            of `features`, `x`, `feat` and `feature`.
        seed: draws the missing parts of the split.
        options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as in
            `datasets.load`.

    Returns:
        The checked graph.
    """
    ids, rows = list(network), [row for _, row in network.nodes(data=True)]
    present, reading = {name: None for row in rows for name in row}, Reading(**options)

    def values(name: str) -> np.ndarray:
        return np.fromiter((row.get(name) for row in rows), object, len(rows))

    if label is None:
        label = next((name for name in LABELS if name in present), LABELS[0])
        is_place = label == "y" and "x" in present and np.isscalar(values("x")[0])
        require(not is_place, "'y' may be a coordinate, as 'x' is; give label='y' or another")
        for other in ("class", "target") if label in present else ():
            require(
                other not in present or is_same_partition(values(label), values(other)),
                f"two attributes may hold the classes; give label={label!r} or label={other!r}",
            )
    if features is None:
        features = [name for name in FEATURES if name in present][:1]
    names = [features] if isinstance(features, str) else list(features)
    for name in (label, *names):
        require(name in present, f"no node has the attribute {name!r}; there are {list(present)}")
    blocks = [_feature(name, ids, rows) for name in names]
    widths = [block.shape[1] if block.ndim == 2 else None for block in blocks]
    widths_by_name = tuple(zip(names, widths, strict=True))
    is_free = all(isinstance(row.get("injected", False), bool) for row in rows)
    mark = "injected" if is_free and "injected" not in (label, *names) else "jaxpoison_injected"
    others = {str(n): values(n) for n in present if n not in (label, *names, mark)}
    fields = {n: each for n, each in others.items() if n not in reading.ignore_columns}
    text = {n: [str(v).lower() for v in each] for n, each in fields.items() if part_named(n)}
    flags = {n: np.isin(each, YES) for n, each in text.items() if set(each) <= FLAGS}
    masks = {name: str(part_named(name)) for name in flags}
    fields = {n: each for n, each in fields.items() if n not in text} | flags
    split, used, _ = from_fields(fields, len(ids), seed)
    require(
        "idx_train" in split or set(used) <= {"split", *MASKS.values()},
        f"{used} may give a split without training nodes. If so, name the attribute split, "
        f"val_mask or test_mask; if not, give ignore_columns={[*reading.ignore_columns, *used]}",
    )
    words = next((name for name in used if name not in masks), "split")
    number, edges = {node: i for i, node in enumerate(ids)}, [*network.edges(data="weight")]
    raw_graph = RawGraph(
        size=len(ids),
        ends=([number[edge[0]] for edge in edges], [number[edge[1]] for edge in edges]),
        weights=np.array([1 if weight is None else weight for *_, weight in edges], object),
        directed=network.is_directed(),
        features=np.column_stack(blocks) if blocks else None,
        labels=values(label),
        split=split,
        injected=[i for i, row in enumerate(rows) if row.get(mark) is True],
        ids=ids,
        source=_Source(network.copy(), label, widths_by_name, words, tuple(masks.items()), mark),
        reading=reading,
        others=[*others],
        ours=mark in present and bool(used),
        columns=[f"{n}[{i}]" if w else str(n) for n, w in widths_by_name for i in range(w or 1)],
        roles={"label": [label], "split": used},
        other_label="If another attribute holds the classes, give its name as label. ",
        changes=unread("attribute", [name for name in others if name not in used]),
    )
    return Graph.of(raw_graph, seed)


def to_networkx(graph: Graph) -> Any:
    """Convert a graph to NetworkX.

    A graph that came from NetworkX goes back as a copy of the original, with its class and all its
    attributes. Only what was edited differs: added nodes, added and removed edges, labels and the
    split.

    Args:
        graph: the graph, poisoned or not.

    Returns:
        A NetworkX graph whose nodes also have the attributes `split` and `injected`. If you use
        the second name for something else, ours is `jaxpoison_injected`.
    """
    import networkx as nx

    source = graph.source
    if not isinstance(source, _Source):
        widths = () if graph.featureless else ((FEATURES[0], graph.features.shape[1]),)
        source = _Source(nx.Graph(), widths=widths)
    network, known, ids = source.network.copy(), len(source.network), graph.node_ids
    edits, rows, start = Edits(graph, known), graph.features.to_scipy()[known:], 0
    words = [str(word) for _, word in network.nodes(data=source.words, default="")]
    network.add_nodes_from(ids[known:])

    def assign(name: str, nodes: Iterable[int], values: Iterable[Any]) -> None:
        for node, value in zip(nodes, values, strict=True):
            network.nodes[ids[node]][name] = value
            if value is None:
                del network.nodes[ids[node]][name]

    assign(source.label, edits.relabelled, edits.labels)
    for name, width in source.widths:
        block, start = rows[:, start : start + (width or 1)].toarray(), start + (width or 1)
        assign(name, range(known, len(ids)), block if width else block[:, 0].tolist())
    split = edits.split_words(words)
    moved = np.flatnonzero(split != words + [""] * (len(ids) - known))
    assign(source.words, moved, [word or None for word in split[moved]])
    for name, part in ((source.mark, "idx_injected"), *source.masks):
        assign(name, range(len(ids)), graph.mask(part).tolist())
    removed = {frozenset((ids[one], ids[other])) for one, other in edits.removed.tolist()}
    network.remove_edges_from([edge for edge in network.edges if frozenset(edge[:2]) in removed])
    added = [(ids[one], ids[other]) for one, other in edits.added.tolist()]
    # The pair may be there already with weight 0, which is no edge.
    weight = {"weight": 1} if nx.get_edge_attributes(network, "weight") else {}
    network.add_edges_from(added + [edge[::-1] for edge in added] * network.is_directed(), **weight)
    return network


def _feature(name: str, ids: list[Any], rows: list[dict[str, Any]]) -> np.ndarray:
    values: list[np.ndarray] = []
    for node, row in zip(ids, rows, strict=True):
        value = np.asarray(on_host(row.get(name)))
        alike = not values or value.shape == values[0].shape
        if value.dtype.kind not in "biuf" or value.ndim > 1 or not alike:
            raise InputError(
                f"{name!r} of node {node!r} must be a number, or a vector as long as the other "
                f"nodes', not {row.get(name)!r:.60}"
            )
        values.append(value)
    return np.stack(values)
