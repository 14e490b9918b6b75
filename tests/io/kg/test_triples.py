import re

import numpy as np
import pytest

from jaxpoison import InputError, KnowledgeGraph, datasets
from jaxpoison.io.kg import fact_output, triples

FACTS = {
    "train": [("007", "is near", "7"), ("NA", "is near", "Zoë, Jr."), ('"Al" Y', "knows", "東京")],
    "valid": [("7", "knows", "NA")],
    "test": [("007", "knows", "only in test")],
}


def save(folder, edit=lambda text: text, suffix=".txt"):
    for part, facts in FACTS.items():
        text = edit("".join("\t".join(fact) + "\n" for fact in facts))
        (folder / f"{part}{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def save_openke(folder, kg):
    for stem, names in (("entity", kg.entities), ("relation", kg.relations)):
        rows = [f"{name}\t{i}" for i, name in enumerate(names)][::-1]
        (folder / f"{stem}2id.txt").write_text("\n".join([str(len(rows)), *rows]), "utf-8")
    for part in FACTS:
        rows = [f"{h} {t} {r}" for h, r, t in getattr(kg, part)]
        (folder / f"{part}2id.txt").write_text("\n".join([str(len(rows)), *rows]), "utf-8")
    return folder


def named(kg):
    return {part: kg.names(getattr(kg, part)) for part in FACTS}


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\t", " \t ").replace("\n", "\t\n\t\t\n"),
        lambda text: "Head\tRelation\tTail\n" + text.rstrip(),
        lambda text: text * 2,
        lambda text: text.encode("utf-16"),
        lambda text: "My facts, as exported\n\n" + text,
        lambda text: (
            "Facts;;\r\nSubject;Predicate;Object\r\n"
            + text.replace("\t", ";").replace('"Al" Y', '"""Al"" Y"')
        ),
        lambda text: re.sub(
            r"[^\t\n]+", lambda cell: '"' + cell[0].replace('"', '""') + '"', text
        ).replace("\t", ", "),
        lambda text: re.sub(r"[^\t\n]+", lambda cell: '"' + cell[0].replace('"', '""') + '"', text),
        lambda text: "\thead\trelation\ttail\tnote\n" + re.sub(r"(.+)", r"0\t\1\tsure", text),
    ],
)
def test_files_as_people_save_them(tmp_path, edit):
    assert named(datasets.load(save(tmp_path, edit, ".tsv"))) == FACTS


def test_a_header_gives_the_order_of_the_columns(tmp_path):
    (tmp_path / "facts").write_text("head\ttail\trelation\na\tb\tr\n")
    assert triples.read_facts(tmp_path / "facts") == [["a", "r", "b"]]


def test_written_names_come_back(tmp_path):
    fact_output.write_table(tmp_path / "facts", FACTS["train"])
    assert list(map(tuple, triples.read_facts(tmp_path / "facts"))) == FACTS["train"]


def test_openkes_layout(tmp_path):
    assert named(datasets.load(save_openke(tmp_path, KnowledgeGraph.from_names(**FACTS)))) == FACTS


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text + "\na\tb\n", r"train.txt: line 5 has 2 cells, not 3"),
        (lambda text: text + "a\tb\tc\td\n", r"train.txt: line 4 has 4 cells, not 3"),
        (lambda text: text + "a\t\tc\n", r"train.txt: line 4 has no relation"),
        (
            lambda text: text.replace("\n", "\t1999\n"),
            "its 4 columns .*--columns head,relation,tail",
        ),
        (lambda text: "source\ttarget\tweight\n" + text, "none is named 'relation'"),
        (lambda text: "a\tb\tr\nb\ta\tr\n", "--columns head,tail,relation"),
        (lambda text: 'a,r,b\nb,r,"c\nc,r,a\n', "line 2 opens a quote"),
        (lambda text: bytes(range(256)), "it is not text in UTF-8"),
        (lambda text: "", "train holds no fact"),
    ],
)
def test_bad_text(tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        datasets.load(save(tmp_path, edit))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("train2id.txt", "3\n0 1 0", "train2id.txt: its first line says 3 rows, but 1 follow"),
        ("valid2id.txt", "1\n0 99 0", "row 0 of valid has entity id 99"),
        ("test2id.txt", "1\n0 x 0", "rows must be three ids"),
        ("test2id.txt", "0 1 0", "first line must be the number of rows"),
        ("relation2id.txt", "2\na\t0\nb\t0", "ids must run from 0 to 1"),
        ("relation2id.txt", "2\na\t0\na\t1", "two relations are named 'a'"),
    ],
)
def test_bad_openke_files(tmp_path, name, text, cause):
    (save_openke(tmp_path, KnowledgeGraph.from_names(**FACTS)) / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        datasets.load(tmp_path)


def test_a_missing_or_doubled_part(tmp_path):
    (save(tmp_path) / "train.txt").rename(tmp_path / "valid.csv")
    with pytest.raises(InputError, match="both exist"):
        datasets.load(tmp_path)
    (tmp_path / "valid.csv").unlink()
    with pytest.raises(InputError, match=r"nor train\.txt"):
        datasets.load(tmp_path)
    with pytest.raises(InputError, match="both exist"):
        datasets.load(save(tmp_path, suffix=".tsv"))


def test_the_synthetic_graph_holds_real_patterns():
    kg = datasets.load("synthetic_kg")
    facts = set(kg.names(np.concatenate([kg.train, kg.valid, kg.test])))
    mirrors = {"married_to": "married_to", "parent_of": "child_of", "employs": "works_at"}
    assert all((t, mirrors[r], h) in facts for h, r, t in facts if r in mirrors)
    assert len(facts) == len(kg.train) + len(kg.valid) + len(kg.test)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("WN18", (40943, 18, 141442)),
        ("fb15k", (14951, 1345, 483142)),
        ("wn18rr", (40943, 11, 86835)),
        ("FB15k-237", (14541, 237, 272115)),
        ("umls", (135, 46, 5216)),
        ("kinship", (104, 25, 8544)),
        ("nations", (14, 55, 1592)),
    ],
)
def test_published_sizes(real_data, name, sizes):
    kg = datasets.load(name)
    assert (len(kg.entities), len(kg.relations), len(kg.train)) == sizes


def test_a_folder_of_facts_wins_over_a_data_set_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wn18").mkdir()
    save(tmp_path / "wn18")
    assert named(datasets.load("wn18")) == FACTS
