import csv
import gzip
import io
import unicodedata

import jax
import numpy as np
import pandas as pd
import pytest

import jaxpoison
from jaxpoison import Injection, InputError, datasets

IDS = [
    "NA",
    "null",
    "nan",
    "007",
    "7",
    "1e3",
    "a b",
    "Zoë, Jr.",
    'the "Al"',
    "東京",
    "injected_0",
    "x;y",
]
NODES = [["id", "label", "split", "age", "score"]] + [
    [name, ["cat", "dög", "a, b"][i % 3], ["train", "val", "test"][i // 4], i + 1, 0.25 + i / 2]
    for i, name in enumerate(IDS)
]
EDGES = [["source", "target"]] + [[IDS[i], IDS[i - 1]] for i in range(len(IDS))]


def text(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n", **dialect).writerows(rows)
    return buffer.getvalue()


def save(folder, write=text, suffix=".csv", nodes=NODES, edges=EDGES):
    folder.mkdir(exist_ok=True)
    for stem, rows in ("nodes", nodes), ("edges", edges):
        content = write(rows)
        (folder / f"{stem}{suffix}").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    return folder


def by_name(graph):
    ids = graph.node_ids
    return {
        "nodes": list(zip(ids, graph.label_names, graph.dense_features().tolist(), strict=True)),
        "edges": {frozenset((ids[a], ids[b])) for a, b in graph.edges},
        "split": [sorted(getattr(graph, f"idx_{p}")) for p in ("train", "val", "test", "injected")],
    }


EXPECTED = {
    "nodes": [(row[0], row[1], row[3:]) for row in NODES[1:]],
    "edges": set(map(frozenset, EDGES[1:])),
    "split": [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], []],
}


def poisoned(graph, seed=0):
    rng, size = np.random.default_rng(seed), graph.num_nodes
    rows = graph.features.to_scipy()[[0, 1]] * rng.choice([1, 1 / 3])
    edges = [(size, rng.integers(size)), (size + 1, rng.integers(size)), (size, size + 1)]
    return jaxpoison.inject(graph, Injection.create(rows, rng.choice(graph.classes, 2), edges))


def parquet(rows):
    return pd.DataFrame(rows[1:], columns=rows[0]).to_parquet()


def european(rows):
    return text(
        [
            [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row]
            for row in rows
        ],
        delimiter=";",
    )


FORMS = {
    "plain": (text, ".csv"),
    "excel": (lambda rows: "\ufeff" + text(rows).replace("\n", "\r\n"), ".csv"),
    "old mac": (lambda rows: text(rows).replace("\n", "\r"), ".csv"),
    "semicolons": (european, ".csv"),
    "tabs": (lambda rows: text(rows, delimiter="\t"), ".tsv"),
    "gzip": (lambda rows: gzip.compress(text(rows).encode()), ".csv.gz"),
    "parquet": (parquet, ".parquet"),
    "all quoted": (lambda rows: text(rows, quoting=csv.QUOTE_ALL), ".CSV"),
    "capitals": (lambda rows: text([[f" {name.upper()} " for name in rows[0]], *rows[1:]]), ".csv"),
    "spaces": (lambda rows: text(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'), ".csv"),
    "blank rows": (lambda rows: "\n" + text(rows).replace("\n", "\n\n,,\n  \n").rstrip(), ".csv"),
    "title": (lambda rows: "Export of 2 January, by source\n,,\n" + text(rows), ".csv"),
    "sep line": (lambda rows: "sep=;\n" + european(rows), ".csv"),
    "trailing commas": (lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]), ".csv"),
    "row numbers": (lambda rows: pd.DataFrame(rows[1:], columns=rows[0]).to_csv(), ".csv"),
    "decomposed": (
        lambda rows: unicodedata.normalize("NFD" if rows is EDGES else "NFC", text(rows)),
        ".csv",
    ),
    "reversed": (lambda rows: text([row[::-1] if len(row) == 2 else row for row in rows]), ".csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike_and_comes_back_as_it_came(tmp_path, form):
    write, suffix = FORMS[form]
    graph = datasets.load(save(tmp_path / "in", write, suffix))
    assert by_name(graph) == EXPECTED
    files = datasets.save(tmp_path / "out", after := poisoned(graph))
    assert sorted(file.name for file in files) == [f"edges{suffix}", f"nodes{suffix}"]
    assert by_name(datasets.load(tmp_path / "out", seed=1)) == by_name(after)
    assert after.node_ids[-2:] == ["injected_1", "injected_2"]


@pytest.mark.parametrize("seed", range(20))
def test_any_names_and_any_mess_survive_the_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    letters = [*"ab01 ,;\"'=-.#|eé東", "NA"]
    ids = sorted(
        {"".join(rng.choice(letters, rng.integers(1, 6))).strip() or "0" for _ in range(40)}
        - {"-", "NA"}
    )
    labels = rng.choice([*rng.choice(ids, 3), "one", ""], len(ids))
    values = rng.normal(size=(len(ids), 2)) * 10.0 ** rng.integers(-9, 9, 2)
    nodes = [
        ["id", "label", "f", "g", "note"],
        *zip(ids, labels, *values.T, ["a\nb"] * len(ids), strict=True),
    ]
    edges = [["source", "target", "weight"], *([*rng.choice(ids, 2), i + 1] for i in range(60))]
    delimiter = ",;"[seed % 2]
    graph = datasets.load(
        save(tmp_path / "in", lambda r: text(r, delimiter=delimiter), nodes=nodes, edges=edges)
    )
    assert graph.node_ids == ids and graph.label_names == [label or None for label in labels]
    np.testing.assert_array_equal(graph.dense_features(), values)
    assert by_name(graph)["edges"] == {frozenset(e[:2]) for e in edges[1:] if e[0] != e[1]}
    datasets.save(tmp_path / "out", after := poisoned(graph, seed))
    assert by_name(datasets.load(tmp_path / "out", seed=seed + 1)) == by_name(after)
    for stem, rows, added in ("nodes", nodes, 2), ("edges", edges, 3):
        with (tmp_path / "out" / f"{stem}.csv").open(encoding="utf-8", newline="") as file:
            written = list(csv.reader(file, delimiter=delimiter))
        assert len(written) == len(rows) + added
        assert [row[: len(rows[0])] for row in written[:-added]] == [[*map(str, r)] for r in rows]


def test_stated_columns(tmp_path):
    nodes = [[row[0], "x", *row[3:], row[2], row[1]] for row in NODES[1:]]
    folder = save(tmp_path, nodes=nodes, edges=[[9, *row] for row in EDGES[1:]])
    with pytest.raises(
        InputError, match=r"nodes.csv: .*none is named 'id', 'label'.*--node-columns"
    ):
        datasets.load(folder)
    graph = datasets.load(
        folder, node_columns="id,-,...,split,label", edge_columns="weight,source,target"
    )
    assert by_name(graph) == EXPECTED
    save(tmp_path, nodes=[["Paper", "Venue", *NODES[0][2:]], *NODES[1:]], edges=EDGES[1:])
    assert by_name(datasets.load(folder, node_columns="id=paper,label=venue")) == EXPECTED


def test_an_untidy_graph_works_and_is_counted_in_one_line(tmp_path, caplog):
    nodes = [["id", "name", "label", "split", "big", "flag"]]
    nodes += [
        [i, f"n{i}", "ab"[i % 2], ["train", "test"][i // 10], 1e7 * i, i % 2 == 1]
        for i in range(20)
    ]
    nodes += [[20, "", "", "train", 1, False], [21, "1984", "lone", "test", 1, True]]
    edges = [
        ["source", "target", "weight"],
        [0, 1, 1],
        [1, 0, 1],
        [1, 0, 1],
        [2, 3, 0.5],
        [4, 4, 1],
        [5, 6, 0],
    ]
    graph = datasets.load(save(tmp_path, nodes=nodes, edges=edges))
    assert [record.getMessage().split(": ", 1)[1].split("; ") for record in caplog.records] == [
        [
            "22 nodes, 2 edges, 2 features, 3 classes",
            "id from 'id', label from 'label', split from 'split'",
            "1 node column not read ('name')",
            "1 self-loop dropped",
            "1 edge of weight 0 dropped",
            "1 edge weight ignored",
            "1 repeated edge dropped",
            "1 one-way edge made two-way",
            "18 isolated nodes kept",
            "2 components kept",
            "1 all-zero feature row kept",
            "2 features standardised for the built-in models",
            "1 unlabelled node kept out of the split",
            "2 training nodes held out",
            "1 class without a training node",
            "split drawn for val",
        ]
    ]
    poison = Injection.create([[0, 0]], [1], [(22, 3)])
    datasets.save(tmp_path / "out", jaxpoison.inject(graph, poison))
    rows = (tmp_path / "out" / "nodes.csv").read_text().splitlines()
    assert rows[0] == "id,name,label,split,big,flag,injected"
    assert rows[-1] == "22,,b,train,0.0,False,1"


def test_without_features_injected_nodes_get_rows_of_their_own(tmp_path):
    graph = datasets.load(save(tmp_path / "in", nodes=[row[:3] for row in NODES]))
    datasets.save(tmp_path / "out", after := poisoned(graph))
    assert by_name(datasets.load(tmp_path / "out")) == by_name(after)
    np.testing.assert_array_equal(after.dense_features(), np.eye(14))


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["3", "3.0", "1", "NA", "-1", ""], [3, 3, 1, -1, -1, -1]),
        (["-1", "+1", "1"], [0, 1, 1]),
        (["-2", "-1", "0"], [0, 1, 2]),
        (["007", "7", "x", ""], [0, 1, 2, -1]),
    ],
)
def test_labels(tmp_path, labels, numbers):
    nodes = [["id", "label"], *zip(IDS, labels * 4, strict=False)]
    assert datasets.load(save(tmp_path, nodes=nodes)).labels.tolist() == (numbers * 4)[:12]


def test_an_edited_graph_and_one_without_files_are_saved_as_they_are(tmp_path, graph):
    read = datasets.load(save(tmp_path / "in"))
    datasets.save(tmp_path / "cut", edited := read.replace(edges=read.edges[2:]))
    assert by_name(datasets.load(tmp_path / "cut")) == by_name(edited)
    datasets.save(tmp_path / "plain", graph)
    again = datasets.load(tmp_path / "plain" / "edges.csv")
    jax.tree.map(
        np.testing.assert_array_equal, again.replace(origin=None, drawn=graph.drawn), graph
    )
    with pytest.raises(InputError, match="already exists"):
        datasets.save(tmp_path / "in", read)


def test_data_frames_keep_their_types(tmp_path):
    nodes = pd.DataFrame({"id": range(5, 25), "label": [0, 1] * 10, "count": range(1, 21)})
    edges = pd.DataFrame({"source": [5, 6, 7, 6], "target": [6, 5, 6, 7]})
    datasets.save(tmp_path, after := poisoned(jaxpoison.from_frames(nodes, edges)))
    written = pd.read_parquet(tmp_path / "nodes.parquet")
    assert written["id"].tolist() == list(range(5, 27)) and written["label"].dtype == "int64"
    assert len(pd.read_parquet(tmp_path / "edges.parquet")) == 2 * after.num_edges


def edit(line, old, new, name="nodes.csv"):
    def change(folder):
        lines = (folder / name).read_text("utf-8").split("\n")
        lines[line - 1] = lines[line - 1].replace(old, new, 1)
        (folder / name).write_text("\n".join(lines), "utf-8")

    return change


def replace(name, content):
    def change(folder):
        (folder / "edges.csv").unlink()
        (folder / name).write_bytes(content)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (edit(3, "NA", "", "edges.csv"), "edges.csv: line 3 has no target"),
        (
            edit(3, "NA", "N/A", "edges.csv"),
            "edges.csv: line 3 names the node 'N/A', which nodes.csv",
        ),
        (edit(4, "nan", "nan,1", "edges.csv"), "edges.csv: line 4 has 3 cells, not 2"),
        (edit(5, ",4,", ","), "nodes.csv: line 5 has 4 cells, not 5"),
        (edit(5, "007", "7"), "nodes.csv: line 6 repeats the id '7'"),
        (edit(5, ",4,", ",4x,"), "line 5 has '4x' in column 'age'"),
        (edit(5, ",4,", ",inf,"), "line 5 has 'inf' in column 'age'"),
        (edit(5, ",4,", ',"4,000",'), "line 5 has '4,000' .* thousands"),
        (edit(5, ",4,", ',"4,5",'), "line 2 has '0.25' .* decimal comma"),
        (edit(5, "train", "trian"), "line 5 has the split 'trian'"),
        (edit(1, "age", "Label"), "two columns are named"),
        (edit(1, "age", "injected"), "line 6 is marked as injected"),
        (replace("edges.csv.gz", gzip.compress(text(EDGES).encode())[:-20]), "gz: .*cut short"),
        (replace("edges.parquet", parquet(EDGES)[:-20]), "edges.parquet: it is cut short"),
        (edit(14, "", "Total,,,78,36"), "line 14 looks like a row of totals"),
        (replace("edges.csv", b""), "edges.csv holds no edge"),
        (replace("links.csv", b""), "has no edges.csv"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, change, cause):
    change(save(tmp_path))
    with pytest.raises(InputError, match=cause):
        datasets.load(tmp_path)


def test_files_that_unpack_to_absurd_sizes_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXPOISON_MEMORY_GIB", "1")
    replace("edges.csv.gz", gzip.compress(b"7,NA\n" * 2**20) * 4000)(save(tmp_path))
    with pytest.raises(InputError, match=r"edges.csv.gz: reading it needs about 1\d\d\.\d GiB"):
        datasets.load(tmp_path)
