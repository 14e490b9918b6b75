import dataclasses

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import jaxpoison


@pytest.mark.parametrize("seed", range(4))
def test_against_networkx(seed):
    oracle = nx.gnm_random_graph(150, 90 + 80 * seed, seed)  # several components, isolated nodes
    ours = jaxpoison.statistics(nx.to_scipy_sparse_array(oracle))
    hops = [h for _, row in nx.all_pairs_shortest_path_length(oracle) for h in row.values() if h]
    degrees = np.array([degree for _, degree in oracle.degree])
    gini = np.abs(degrees[:, None] - degrees).mean() / (2 * degrees.mean())
    assert ours.path_length == pytest.approx(np.mean(hops))
    assert ours.triangles == sum(nx.triangles(oracle).values()) // 3
    assert ours.gini == pytest.approx(gini - 1 / 150)


@pytest.mark.parametrize(
    ("file", "keep_loops", "row"),
    [
        ("citeseer", True, (0.4265, 9.3105, 0.9542, 2.0584, 1083)),
        ("cora", True, (0.3966, 6.3110, 0.9559, 1.8853, 1558)),  # headed CORA-ML in the paper
        ("pubmed_structure", False, (0.6037, 6.3369, 0.9268, 2.1759, 12520)),
    ],
)
def test_the_papers_clean_rows(real_data, file, keep_loops, row):
    if not (real_data / f"{file}.npz").exists():
        pytest.skip(f"{file}.npz is not in JAXPOISON_DATA")
    with np.load(real_data / f"{file}.npz") as arrays:
        parts = [arrays[f"adj_{part}"] for part in ("data", "indices", "indptr")]
    adjacency = sp.csr_array(tuple(parts), shape=(len(parts[2]) - 1,) * 2)
    adjacency = adjacency + adjacency.T
    if not keep_loops:
        adjacency -= sp.diags_array(adjacency.diagonal())
    _, component = sp.csgraph.connected_components(adjacency)
    keep = component == np.bincount(component).argmax()
    ours = jaxpoison.statistics(adjacency[keep][:, keep])
    assert dataclasses.astuple(ours) == pytest.approx(row, abs=5.1e-5)


def test_a_prepared_graph(real_data):
    ours = jaxpoison.statistics(jaxpoison.datasets.load("cora_ml"))
    expected = 0.4961, 5.2714, 0.9385, 1.7673, 5247
    assert dataclasses.astuple(ours) == pytest.approx(expected, abs=5.1e-5)
