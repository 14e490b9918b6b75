"""Graphs that could be misread: each loads as it was meant, or asks, and the advice works."""

import json
import unicodedata

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import jaxpoison
from jaxpoison import Graph, Injection, InputError, datasets

SIZE = 120
RNG = np.random.default_rng(0)
CLASSES = RNG.permutation(SIZE) % 3
WORDS = np.array(["cat", "dog", "éland"])[CLASSES]
PARTS = np.array(["train", "val", "test", "test"])[np.arange(SIZE) % 4]
ROWS = (RNG.normal(size=(SIZE, 3)) + 2 * np.eye(3)[CLASSES]).round(3)
NODES = pd.DataFrame({"id": range(SIZE), "label": WORDS} | {f"x{i}": ROWS[:, i] for i in range(3)})
EDGES = pd.DataFrame({"source": range(SIZE), "target": np.roll(range(SIZE), 1)})
RING = np.roll(np.eye(SIZE), 1, axis=1)


@pytest.fixture
def write(tmp_path):
    def write(nodes=NODES, edges=EDGES, **options):
        (folder := tmp_path / "in").mkdir(exist_ok=True)
        nodes.to_csv(folder / "nodes.csv", index=False, **options)
        edges.to_csv(folder / "edges.csv", index=False, **options)
        return folder

    return write


def round_trip(path, donors=(0, 1, 2), **options):
    """The graph, once it has been poisoned, saved and read back the same."""
    graph = datasets.load(path, **options)
    rows, size = graph.features.to_scipy()[[*donors]], graph.num_nodes
    edges = [(size + i, i) for i in range(len(donors))]
    poison = Injection.create(rows, np.resize(graph.classes, len(donors)), edges)
    datasets.save(path.parent / "out", poisoned := jaxpoison.inject(graph, poison), overwrite=True)
    again = datasets.load(path.parent / "out", seed=1, **options)
    assert (again.adjacency() != poisoned.adjacency()).nnz == 0
    np.testing.assert_array_equal(again.dense_features(), poisoned.dense_features())
    for field in ("labels", "idx_train", "idx_val", "idx_test", "idx_injected"):
        np.testing.assert_array_equal(getattr(again, field), getattr(poisoned, field))
    return graph


def assert_plain(graph):
    assert graph.label_names == WORDS.tolist() and graph.num_edges == SIZE
    np.testing.assert_array_equal(graph.dense_features(), ROWS)


@pytest.mark.parametrize("header", [["id", "target"], ["paper", "venue"], ["", "class"]])
def test_a_header_of_other_words_is_no_node(write, header):
    graph = datasets.load(write(NODES[["id", "label"]].set_axis(header, axis=1)))
    assert graph.label_names == WORDS.tolist()


@pytest.mark.parametrize(
    "edges",
    [
        EDGES.set_axis(["id_1", "id_2"], axis=1),
        EDGES.set_axis(["u", "v"], axis=1),
        EDGES.set_axis(["txId1", "txId2"], axis=1).assign(weight=1, at=1999),
        EDGES.astype(float),
    ],
)
def test_edges_under_other_headings_or_saved_as_floats(write, edges):
    assert_plain(round_trip(write(edges=edges)))


def test_ids_saved_as_floats_go_on_as_numbers(write, tmp_path):
    assert_plain(round_trip(write(NODES.astype({"id": float}))))
    assert datasets.load(tmp_path / "out").node_ids[-1] == str(SIZE + 2)


@pytest.mark.parametrize("header", [False, True])
def test_a_stated_order_keeps_the_split_and_holds_for_the_written_files(write, header):
    nodes = NODES.assign(part=PARTS, skipped=CLASSES)[
        ["id", "skipped", "part", "x0", "x1", "x2", "label"]
    ]
    folder = write(nodes.rename(columns={"id": "paper", "label": "venue"}), header=header)
    assert_plain(graph := round_trip(folder, node_columns="id,-,...,label"))
    assert not graph.drawn


def test_two_columns_that_may_hold_the_classes(write, advice):
    folder = write(NODES.assign(label=[f"Person {i}" for i in range(SIZE)], Class=WORDS))
    _, second = advice(folder, "the classes may be in 'label' or 'Class'")
    assert_plain(round_trip(folder, **second))


def test_two_columns_that_may_hold_the_ids(write, advice):
    folder = write(NODES.assign(id=np.roll(range(SIZE), 5), new_id=np.roll(range(SIZE), 9)))
    _, second = advice(folder, "by more than one column")
    assert datasets.load(folder, **second).node_ids[9] == "0"


def test_counts_are_no_classes(write, advice):
    counts = RNG.permutation(SIZE) * 7
    folder = write(NODES.assign(label=counts))
    _, bins, many = advice(folder, "120 classes of 120 nodes")
    np.testing.assert_array_equal(round_trip(folder, **bins).labels, pd.qcut(counts, 5, False))
    np.testing.assert_array_equal(datasets.load(folder, **many).labels, counts)
    with pytest.raises(InputError, match="bins=5"):
        Graph.create(RING, ROWS, counts)
    assert np.bincount(Graph.create(RING, ROWS, counts / 3, bins=4).labels).tolist() == [30] * 4


def test_spellings_of_one_label(write):
    labels = WORDS.astype(object)
    labels[::7] = [unicodedata.normalize("NFD", word.title()) for word in labels[::7]]
    assert_plain(round_trip(write(NODES.assign(label=labels))))
    assert Graph.create(RING, ROWS, labels).label_names == WORDS.tolist()


@pytest.mark.parametrize(
    "columns", [{"class": CLASSES}, {"index": RNG.permutation(SIZE)}, {"seq": range(1, SIZE + 1)}]
)
def test_a_second_label_and_row_numbers_are_no_features(write, columns):
    assert_plain(round_trip(folder := write(NODES.assign(**columns))))
    assert datasets.load(folder, keep_columns=[*columns]).features.shape[1] == 4


@pytest.mark.parametrize(
    "columns",
    [
        {"code": 10 - 3 * CLASSES},
        {"code": np.r_[9, CLASSES[1:]]},
        {"blurred": CLASSES + RNG.normal(0, 0.02, SIZE)},
        {"breed": [f"{word} {i % 2}" for i, word in enumerate(WORDS)]},
        {"is cat": CLASSES == 0, "is dog": CLASSES == 1},
    ],
)
def test_a_feature_that_gives_the_label_away(write, advice, columns):
    leave, keep = advice(folder := write(NODES.assign(**columns)), "gives the label away")
    assert_plain(round_trip(folder, **leave))
    assert round_trip(folder, **keep).features.shape[1] > 3


def test_python_objects_are_asked_the_same():
    leaky, network = np.c_[ROWS, CLASSES], nx.cycle_graph(SIZE)
    for name, values in ("x", leaky), ("y", CLASSES):
        nx.set_node_attributes(network, dict(enumerate(values)), name)
    graphs = jaxpoison.to_jraph(Graph.create(RING, leaky, CLASSES, keep_columns=3))
    for read, name in (
        (lambda **options: Graph.create(RING, leaky, CLASSES, **options), "3"),
        (lambda **options: jaxpoison.from_jraph(graphs, **options), "3"),
        (lambda **options: jaxpoison.from_networkx(network, **options), "x[3]"),
    ):
        with pytest.raises(InputError, match="gives the label away") as error:
            read()
        assert f"ignore_columns={name!r}" in str(error.value)
        np.testing.assert_array_equal(
            read(ignore_columns=name).dense_features(), np.c_[ROWS, 0 * CLASSES]
        )


@pytest.mark.parametrize("seed", range(10))
def test_informative_features_raise_no_question(seed):
    labels = np.arange(60) % 2
    rows = np.random.default_rng(seed).normal(size=(60, 20)) + 4 * labels[:, None]
    assert Graph.create(RING[:60, :60], rows, labels).num_nodes == 60


@pytest.mark.parametrize(
    "names",
    [
        ["unknown", "1", "2"],
        *([mark, "a", "b"] for mark in ("Unknown", "-1", "TBD", "not labeled")),
    ],
)
def test_clear_marks_for_no_label(write, names):
    folder = write(NODES.assign(label=np.array(names)[CLASSES]))
    np.testing.assert_array_equal(round_trip(folder).labels < 0, CLASSES == 0)
    graph = round_trip(folder, unlabelled="blank")
    assert graph.labels.min() == 0 == Graph.create(**jaxpoison.to_arrays(graph)).labels.min()


@pytest.mark.parametrize("names", [[-1, 0, 1], ["none", "mild", "severe"]])
def test_a_label_that_may_be_a_mark(write, advice, names):
    labels = np.array(names)[CLASSES]
    mark, none = advice(folder := write(NODES.assign(label=labels)), "may be a class, or a mark")
    np.testing.assert_array_equal(round_trip(folder, **mark).labels < 0, CLASSES == 0)
    assert len(round_trip(folder, **none).classes) == 3
    with pytest.raises(InputError, match="may be a class"):
        Graph.create(RING, ROWS, labels)
    assert (
        len(Graph.create(RING, ROWS, labels, idx_train=np.flatnonzero(CLASSES)[:30]).classes) == 2
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"Subset": np.char.upper(PARTS)},
        {f"is_{part}": part == PARTS for part in ("train", "val", "test")},
        {
            name: 1 * (part == PARTS)
            for part, name in [("train", "train"), ("val", "dev"), ("test", "test")]
        },
    ],
)
def test_a_split_under_any_usual_name(write, columns):
    assert_plain(graph := round_trip(write(NODES.assign(**columns))))
    assert not graph.drawn and (graph.mask("idx_val") == (PARTS == "val")).all()


@pytest.mark.parametrize("name", ["split.csv", "{}.txt", "{}_ids.csv"])
def test_a_split_in_files_of_its_own(write, name):
    folder = write()
    for part in ("train", "val", "test"):
        rows = NODES[["id"]].assign(set=PARTS) if name == "split.csv" else NODES.id[part == PARTS]
        rows.to_csv(folder / name.format(part), index=False, header=name != "{}.txt")
    graph = round_trip(folder)
    assert not graph.drawn and (graph.mask("idx_val") == (PARTS == "val")).all()


def test_a_column_that_may_be_a_mask(write, advice):
    mask, feature = advice(folder := write(NODES.assign(train=PARTS == "train")), "may be a mask")
    assert len(round_trip(folder, **mask).idx_train) == SIZE / 4
    assert datasets.load(folder, **feature).features.shape[1] == 4


def test_missing_parts_do_not_come_from_nodes_that_the_split_left_out():
    train, test = (np.flatnonzero((part == PARTS) & (CLASSES < 2)) for part in ("train", "test"))
    graph = Graph.create(RING, ROWS, CLASSES, idx_train=train, idx_test=test)
    assert sorted([*graph.idx_train, *graph.idx_val]) == train.tolist()
    with pytest.raises(InputError, match=r"leaves out every node labelled '2'.*unlabelled='2'"):
        Graph.create(RING, ROWS, CLASSES, idx_train=test)
    assert Graph.create(RING, ROWS, CLASSES, idx_train=test, unlabelled=2).labels.max() == 1


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y 10:30", "%d %b %Y", None])
def test_blanks_categories_and_dates(tmp_path, form, spelling):
    days, has = np.arange(SIZE) * 3.0, np.arange(SIZE) != 1
    dates = pd.Series(pd.Timestamp(0) + pd.to_timedelta(days, "D"))
    nodes = NODES[["id", "label"]].assign(
        age=np.where(has, ROWS[:, 0], np.nan),
        town=pd.Series(np.array(["Bern", "Graz"])[np.arange(SIZE) % 2]).where(has),
        joined=(dates.dt.strftime(spelling) if spelling else dates).where(has),
        note=[f"note {i}" for i in range(SIZE)],
    )
    (folder := tmp_path / "in").mkdir()
    for name, frame in ("nodes", nodes), ("edges", EDGES):
        if form == "jsonl":
            frame.to_json(folder / f"{name}.jsonl", orient="records", lines=True, date_format="iso")
        else:
            getattr(frame, f"to_{form}")(folder / f"{name}.{form}", index=False)
    graph = round_trip(folder)
    assert graph.origin.feature_names == ("age", "town=Bern", "town=Graz", "joined")
    expected = [[ROWS[0, 0], 1, 0, 0], [ROWS[has, 0].mean(), 0, 0, days[has].mean()]]
    np.testing.assert_allclose(graph.dense_features()[:2], expected)


def test_vectors_in_one_column(tmp_path):
    nodes = NODES[["id", "label"]].assign(embedding=list(ROWS))
    datasets.save(tmp_path / "in", graph := jaxpoison.from_frames(nodes, EDGES))
    assert_plain(graph)
    assert_plain(round_trip(tmp_path / "in"))


def test_a_malformed_column_can_be_left_out(write, advice):
    folder = write(NODES.assign(price=["$4", *range(1, SIZE)]))
    assert_plain(round_trip(folder, **advice(folder, "must be a plain number")[0]))
    with pytest.raises(InputError, match="no column is named 'prize'"):
        datasets.load(folder, ignore_columns="price,prize")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings_come_back(write, tmp_path, encoding):
    assert_plain(round_trip(write(encoding=encoding)))
    assert (tmp_path / "out" / "nodes.csv").read_text(encoding).count("éland") == SIZE / 3 + 1


def test_musaes_folder_as_downloaded(tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    order = RNG.permutation(SIZE)
    target = {"id": 9000 + 7 * order, "views": order**2, "mature": order % 2 == 1, "new_id": order}
    pd.DataFrame(target).to_csv(folder / "musae_XX_target.csv", index=False)
    EDGES.set_axis(["from", "to"], axis=1).to_csv(folder / "musae_XX_edges.csv", index=False)
    lists = {str(i): [i % 5, 5 + i % 7] + [0] * (i % 3 == 0) for i in range(SIZE)}
    (folder / "musae_XX_features.json").write_text(json.dumps(lists))
    (folder / "README.txt").write_text("A graph.")
    graph = round_trip(folder, node_columns="label=mature")
    assert graph.node_ids == [*map(str, order)] and (graph.labels == order % 2).all()
    assert [set(np.flatnonzero(row)) for row in graph.dense_features()] == [
        set(lists[str(i)]) for i in order
    ]
    for words in ("12 features, 2 classes", "id from 'new_id'", "'views'", "'README.txt'"):
        assert words in caplog.messages[0]


def test_half_precision_features():
    import jax.numpy as jnp

    graph = Graph.create(RING, jnp.asarray(ROWS, jnp.bfloat16), CLASSES)
    np.testing.assert_allclose(graph.dense_features(), ROWS, rtol=0.01)


@pytest.mark.parametrize("heading", ["split", "injected"])
@pytest.mark.parametrize("option", ["keep_columns", "ignore_columns"])
def test_the_columns_that_we_add_clash_with_none(write, heading, option):
    graph = round_trip(write(NODES.assign(**{heading: ROWS[:, 0] ** 2})), **{option: heading})
    assert graph.features.shape[1] == 3 + (option == "keep_columns")


@pytest.mark.parametrize(
    "columns",
    [{"is_valid": PARTS == "val"}, {"environment": np.resize(["dev", "test", "", ""], SIZE)}],
)
def test_a_split_without_training_nodes_may_be_a_feature(write, advice, columns):
    split, feature = advice(folder := write(NODES.assign(**columns)), "without (a )?training")
    assert "idx_val" not in round_trip(folder, **split).drawn
    assert round_trip(folder, **feature).features.shape[1] > 3


def test_networkx_attributes_that_may_be_misread():
    network = nx.cycle_graph(SIZE)
    for name, values in ("feat", ROWS), ("y", CLASSES), ("is_valid", PARTS == "val"):
        nx.set_node_attributes(network, dict(enumerate(values)), name)
    with pytest.raises(InputError, match=r"ignore_columns=\['is_valid'\]"):
        jaxpoison.from_networkx(network)
    graph = jaxpoison.from_networkx(network, ignore_columns="is_valid")
    np.testing.assert_array_equal(graph.dense_features(), ROWS)
    nx.set_node_attributes(network, 0.5, "x")
    with pytest.raises(InputError, match="coordinate"):
        jaxpoison.from_networkx(network)


def test_pandas_default_header(write, caplog):
    folder = write(edges=EDGES[2:].set_axis([0, 1], axis=1))
    assert datasets.load(folder).num_edges == SIZE - 1 and "source=0,target=1" in caplog.text
    assert round_trip(folder, edge_columns="source=0,target=1").num_edges == SIZE - 2
    assert_plain(
        round_trip(write(NODES.assign(id=NODES.id + 5), (EDGES + 5).set_axis([0, 1], axis=1)))
    )


def test_a_coordinate_is_no_label(write, advice):
    folder = write(NODES.rename(columns={"label": "topic"}).assign(x=1, y=np.arange(SIZE) % 4))
    assert len(datasets.load(folder, **advice(folder, "coordinate")[0]).classes) == 4


def test_ages_are_no_classes(write, advice):
    advice(write(NODES.assign(label=18 + np.arange(SIZE) % 24)), "24 classes of 120 nodes")


def test_features_in_a_table_of_their_own(write):
    folder = write(NODES[["id", "label"]])
    NODES.drop(columns="label")[::-1].to_csv(folder / "features.csv", index=False)
    assert_plain(round_trip(folder))


def test_features_under_another_key(tmp_path):
    datasets.save(path := tmp_path / "g.npz", Graph.create(RING, ROWS, CLASSES))
    with np.load(path) as file:
        arrays = {key: each for key, each in file.items() if not key.startswith("attr")}
    np.savez(path, features=ROWS, **arrays)
    np.testing.assert_array_equal(datasets.load(path).dense_features(), ROWS)


def test_masks_of_yes_and_no_and_a_numbered_split(write, advice):
    masks = {
        f"in_{part}": np.where(part == PARTS, "yes", "no") for part in ("train", "val", "test")
    }
    assert not round_trip(write(NODES.assign(**masks))).drawn
    folder = write(NODES.assign(fold=np.minimum(np.arange(SIZE) % 4, 2)))
    graph = round_trip(folder, **advice(folder, "0, 1 and 2")[0])
    assert (graph.mask("idx_val") == (PARTS == "val")).all()


def test_a_split_in_json(write):
    lists = {part: np.flatnonzero(part == PARTS).tolist() for part in ("train", "val", "test")}
    (path := write() / "split.json").write_text(json.dumps(lists, indent=1))
    assert round_trip(path.parent).idx_val.tolist() == lists["val"]
    path.write_text(json.dumps({"seed": 3, "train": 0.8}))
    assert len(datasets.load(path.parent).drawn) == 3


def test_splits_that_disagree_are_named(write, advice):
    folder = write(NODES.assign(split=PARTS, train_mask=PARTS == "val"))
    advice(folder, "'split' and 'train_mask' (give different|put a node)")
    (write(NODES.assign(split=PARTS)) / "train.txt").write_text("0\n4\n")
    _, column = advice(folder, "'split' and 'train.txt' give different splits")
    assert len(datasets.load(folder, **column).idx_train) == SIZE / 4
    assert len(datasets.load(folder, ignore_columns="split").idx_train) == 2


def test_advice_for_a_heading_with_a_comma(write, advice):
    leave, keep = advice(folder := write(NODES.assign(**{"a, b": CLASSES})), "gives the label")
    assert_plain(round_trip(folder, **leave))
    assert round_trip(folder, **keep).features.shape[1] == 4


def test_a_named_index_that_counts_the_rows_gives_the_ids():
    assert_plain(jaxpoison.from_frames(NODES.drop(columns="id").rename_axis("id"), EDGES))
