"""PyTorch Geometric's `Data`, in and out. Only `to_pyg` imports it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxpoison.changes import counted
from jaxpoison.errors import require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.draft import Draft
from jaxpoison.graph.split import MASKS


def from_pyg(data: Any, seed: int = 0) -> Graph:
    """Read `edge_index`, `y` and, where present, `x`, `edge_weight` and the three masks.

    Of masks that hold several splits, `seed` picks one. Missing masks are drawn with it.
    """
    require(
        hasattr(data, "node_stores") and not hasattr(data, "node_types"),
        f"expected one homogeneous PyG Data, such as dataset[0], not {type(data).__name__}",
    )
    for name in ("edge_index", "y"):
        require(name in data, f"the PyG Data has no {name}")
    masks = {part: _array(data[mask]) != 0 for part, mask in MASKS.items() if mask in data}
    several = max((mask.shape[1] for mask in masks.values() if mask.ndim == 2), default=0)
    labels = _array(data.y)
    size = len(labels) if data.x is None else len(data.x)
    draft = Draft(
        size=size,
        ends=tuple(_array(data.edge_index)),
        weights=_array(data.edge_weight),
        features=_array(data.x),
        labels=labels,
        split={k: m[:, seed % several] if m.ndim == 2 else m for k, m in masks.items()},
        injected=_array(data.injected_mask) if "injected_mask" in data else (),
        ids=range(size),
        changes=counted(
            several, "split", f"given, of which number {seed % (several or 1)} is used"
        ),
    )
    return Graph.of(draft, seed)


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


def _array(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if "sparse" in str(tensor.layout):
        entries = tensor.to_sparse_coo().coalesce()
        return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), entries.shape)
    return tensor.numpy()
