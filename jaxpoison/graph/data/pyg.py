"""PyTorch Geometric's `Data`, in and out. Only `to_pyg` imports it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison._utils.errors import require
from jaxpoison._utils.logging import unread
from jaxpoison.graph.data.graph import Graph
from jaxpoison.graph.data.raw import RawGraph
from jaxpoison.graph.data.reading import Reading
from jaxpoison.graph.data.split import MASKS, from_fields
from jaxpoison.graph.data.validation import on_host

EDGES = ("edge_index", "adj_t", "adj")


def from_pyg(data: Any, seed: int = 0, **options: Any) -> Graph:
    """Read a homogeneous PyG `Data`.

    Args:
        data: has `edge_index` or `adj_t`, `y` and, optionally, `x`, `edge_weight` and a split, as
            masks or node numbers under any usual names.
        seed: draws the missing parts of the split, and picks among masks that hold several.
        options: `unlabelled`, `bins`, `many_classes`, `ignore_columns` and `keep_columns`, as in
            `datasets.load`.

    Returns:
        The checked graph.
    """
    require(
        hasattr(data, "node_stores") and not hasattr(data, "node_types"),
        f"expected one homogeneous PyG Data, such as dataset[0], not {type(data).__name__}",
    )
    fields = data.to_dict()
    name = next((name for name in EDGES if name in fields), EDGES[0])
    for each in (name, "y"):
        require(each in fields, f"the PyG Data has no {each}")
    labels, features, edges, weights, injected = (
        on_host(fields.pop(each, None)) for each in ("y", "x", name, "edge_weight", "injected_mask")
    )
    size = len(labels) if features is None else features.shape[0]
    if hasattr(edges, "to_scipy"):  # torch_sparse's SparseTensor
        edges = edges.to_scipy(layout="coo")
    if sp.issparse(edges) or name != EDGES[0]:
        entries = sp.coo_array(edges)
        edges, weights = entries.coords, entries.data
    require(
        np.ndim(edges) == 2 and len(edges) == 2,
        f"edge_index must have shape [2, E], not {list(np.shape(edges))}; transpose it",
    )
    split, names, notes = from_fields(fields, size, seed)
    raw_graph = RawGraph(
        size=size,
        ends=tuple(edges),
        weights=weights,
        features=features,
        labels=labels,
        split=split,
        injected=() if injected is None else injected,
        ids=range(size),
        reading=Reading.of(**options),
        roles={"label": ["y"], "split": names},
        changes=notes + unread("field", [f for f in fields if f not in (*names, "num_nodes")]),
    )
    return Graph.of(raw_graph, seed)


def to_pyg(graph: Graph) -> Any:
    """A `Data` with `x`, `y`, both directions of each edge, the three masks and `injected_mask`."""
    import torch
    from torch_geometric.data import Data

    masks = MASKS | {"idx_injected": "injected_mask"}
    return Data(
        x=torch.tensor(graph.dense_features(), dtype=torch.float32),
        y=torch.tensor(graph.labels),
        edge_index=torch.tensor(np.stack(graph.adjacency().nonzero()), dtype=torch.long),
        **{mask: torch.tensor(graph.mask(part)) for part, mask in masks.items()},
    )
