import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import jaxpoison
from jaxpoison import Injection, datasets

NODES = """\
id,label,split,age,note
a,Cat,Training,1.5,one
b,Dog,training,2.5,two
c,cat,dev,3.5,three
d,Dog,dev,4.5,four
e,Cat,test,5.5,five
f,Dog,test,6.5,six
g,Cat,training,7.5,seven
"""
EDGES = """\
source,target,weight,since
a,b,2,1990
b,c,1,1991
b,a,3,1992
a,b,1,1993
c,c,1,1994
e,f,0,1995
d,e,1,1996
"""


def edited(graph):
    """Without a-b and with e-f; b is a cat, g validates, f leaves the split, and a node is new."""
    labels = graph.labels.copy()
    labels[1] = labels[0]
    graph = graph.replace(
        edges=np.array([[4, 3], [4, 5], [1, 2]]),
        labels=labels,
        idx_train=np.array([0, 1]),
        idx_val=np.array([2, 3, 6]),
        idx_test=np.array([4]),
    )
    row = graph.features.to_scipy()[[0]]
    return jaxpoison.inject(graph, Injection.create(row, [labels[3]], [(7, 0)]))


def assert_same(first, second):
    assert (first.adjacency() != second.adjacency()).nnz == 0
    np.testing.assert_array_equal(first.dense_features(), second.dense_features())
    for field in ("labels", "idx_train", "idx_val", "idx_test", "idx_injected"):
        np.testing.assert_array_equal(getattr(first, field), getattr(second, field))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "edges.csv").write_text(EDGES)
    return tmp_path


def test_only_the_edited_rows_and_cells_change(folder):
    datasets.save(out := folder / "out", after := edited(datasets.load(folder)))
    assert (out / "nodes.csv").read_text().splitlines() == [
        "id,label,split,age,note,injected",
        "a,Cat,Training,1.5,one,0",
        "b,Cat,training,2.5,two,0",
        "c,cat,dev,3.5,three,0",
        "d,Dog,dev,4.5,four,0",
        "e,Cat,test,5.5,five,0",
        "f,Dog,,6.5,six,0",
        "g,Cat,dev,7.5,seven,0",
        "injected_0,Dog,training,1.5,,1",
    ]
    assert (out / "edges.csv").read_text().splitlines() == [
        "source,target,weight,since",
        "b,c,1,1991",
        "c,c,1,1994",
        "e,f,0,1995",
        "d,e,1,1996",
        "e,f,1,",
        "injected_0,a,1,",
    ]
    assert_same(datasets.load(out, seed=1), after)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Categorical(["cat", "dog"] * 3 + ["cat"]),
        [False, True] * 3 + [False],
        [3, 7] * 3 + [3],
        [3.0, 7.0] * 3 + [3.0],
    ],
)
def test_parquet_keeps_its_types_and_masks(folder, labels):
    nodes, edges = (pd.read_csv(folder / f"{stem}.csv") for stem in ("nodes", "edges"))
    parts = {"train_mask": [0, 1, 6], "val_mask": [2, 3], "test_mask": [4, 5]}
    masks = {name: nodes.index.isin(rows) for name, rows in parts.items()}
    nodes = nodes.drop(columns="split").assign(label=labels, **masks)
    datasets.save(out := folder / "out", after := edited(jaxpoison.from_frames(nodes, edges)))
    written = pd.read_parquet(out / "nodes.parquet")
    assert written["label"].dtype == nodes["label"].dtype
    assert written["label"].tolist() == [labels[i] for i in (0, 0, 2, 3, 4, 5, 6, 3)]
    assert np.flatnonzero(written["val_mask"]).tolist() == [2, 3, 6]
    assert pd.read_parquet(out / "edges.parquet")["since"].dropna().tolist() == [
        1991,
        *range(1994, 1997),
    ]
    assert_same(datasets.load(out), after)


def test_musae_keeps_its_three_files(folder):
    (folder / "nodes.csv").rename(folder / "target.csv")
    lists = {name: [i % 2, 2 + i % 3] for i, name in enumerate("abcdefg")}
    (folder / "features.json").write_text(json.dumps(lists))
    datasets.save(out := folder / "out", after := edited(datasets.load(folder)))
    assert json.loads((out / "features.json").read_text()) == lists | {"injected_0": [0, 2]}
    assert "b,Cat,training,2.5,two,0" in (out / "target.csv").read_text()
    assert_same(datasets.load(out), after)


@pytest.mark.parametrize("both_ways", [False, True])
def test_ogbs_edge_attributes_stay_beside_their_edges(tmp_path, both_ways):
    pairs = ["0,1", "1,0", "1,2", "2,1", "3,4", "4,3"] if both_ways else ["0,1", "1,2", "3,4"]
    files = {
        "raw/edge": pairs,
        "raw/edge_year": ["1990", "", *map(str, range(1992, 1990 + len(pairs)))],
        "raw/num-edge-list": [str(len(pairs))],
        "raw/node-label": [*"0101010"],
        "raw/node-feat": [*"1234567"],
        "split/own/train": [*"016"],
        "split/own/valid": [*"23"],
        "split/own/test": [*"45"],
    }
    for name, lines in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.csv").write_text("\n".join(lines) + "\n" * (1 + ("edge" in name)))
    datasets.save(out := tmp_path / "out", after := edited(datasets.load(tmp_path)))
    found = {name: (out / f"{name}.csv").read_text().splitlines() for name in files}
    new = ["4,5", "5,4", "7,0", "0,7"] if both_ways else ["4,5", "7,0"]
    assert found["raw/edge"] == pairs[1 + both_ways :] + new
    assert found["raw/edge_year"] == files["raw/edge_year"][1 + both_ways :] + ["1990"] * len(new)
    assert found["raw/node-label"] == [*"00010101"]
    assert_same(datasets.load(out), after)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_keeps_its_other_attributes(folder, kind):
    network = kind()
    network.add_nodes_from(pd.read_csv(folder / "nodes.csv", index_col=0).to_dict("index").items())
    network.update(
        nx.from_pandas_edgelist(
            pd.read_csv(folder / "edges.csv"), edge_attr=True, create_using=kind
        )
    )
    back = jaxpoison.to_networkx(after := edited(jaxpoison.from_networkx(network, features="age")))
    own = {"label": "Cat", "split": "training", "age": 2.5, "note": "two", "injected": False}
    assert back.nodes["b"] == own and network.nodes["b"]["label"] == "Dog"
    assert "split" not in back.nodes["f"] and back.nodes["g"]["split"] == "dev"
    assert not back.has_edge("a", "b") and not back.has_edge("b", "a")
    assert {year for *_, year in back.edges(data="since")} == {1991, 1994, 1995, 1996, None}
    assert_same(jaxpoison.from_networkx(back, features="age"), after)


def test_a_defence_may_take_labels_and_injected_nodes_out_of_training(folder):
    after = edited(datasets.load(folder))
    labels = np.where(np.arange(8) == 1, -1, after.labels)
    datasets.save(out := folder / "out", after := after.replace(labels=labels, idx_train=[0]))
    assert "b,,,2.5,two,0" in (out / "nodes.csv").read_text()
    assert_same(datasets.load(out), after)


def test_edited_features_are_written_to_plain_tables(folder):
    graph = datasets.load(folder)
    after = edited(graph.replace(features=graph.features.replace(data=2 * graph.features.data)))
    datasets.save(out := folder / "out", after)
    assert (out / "nodes.csv").read_text().startswith("id,label,split,age,injected\na,Cat,train,3,")
    assert_same(datasets.load(out), after)
