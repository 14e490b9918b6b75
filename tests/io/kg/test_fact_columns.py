"""Facts that could be misread: each loads as it was meant, or asks, and the advice works."""

import csv
import gzip
import json
import unicodedata

import numpy as np
import pyoxigraph
import pytest

import jaxpoison
from jaxpoison import InputError, KnowledgeGraph, datasets
from jaxpoison.io.kg import fact_output, triples

IDS = np.unique(np.random.default_rng(0).integers((40, 3, 40), size=(300, 3)), axis=0)
IDS = np.random.default_rng(0).permutation(IDS)[:250].tolist()
FACTS = [(f"é{h}", f"r{r}", f"é{t}") for h, r, t in IDS]
PARTS = {"train": slice(200), "valid": slice(200, 225), "test": slice(225, None)}


def write(path, rows, delimiter="\t", encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows), encoding)
    return path


def named(kg):
    return [sorted(kg.names(getattr(kg, part))) for part in PARTS]


def every(kg):
    return sorted(fact for part in named(kg) for fact in part)


def round_trip(path, out, **options):
    """The facts, once they have been poisoned, saved and read back the same."""
    kg = datasets.load(path, **options)
    last = len(kg.entities) - 1
    added = np.array([[end, 0, i] for i in range(last + 1) for end in (0, last)])
    known = kg.codes(np.concatenate([kg.train, kg.valid, kg.test]))
    poisoned = kg.with_facts(added[~np.isin(kg.codes(added), known)][:6])
    files = datasets.save(out, poisoned, overwrite=True)
    assert named(datasets.load(out, seed=1, **options)) == named(poisoned)
    if files[-1].name.startswith("poisoned-"):
        assert every(datasets.load(files[-1], **options)) == every(poisoned)
    return kg


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2)])
@pytest.mark.parametrize("facts", [IDS, FACTS])
def test_the_order_of_three_columns_shows_in_their_names(tmp_path, out, facts, order):
    rows, expected = np.array(facts)[:, order], sorted(tuple(map(str, fact)) for fact in facts)
    assert every(round_trip(write(tmp_path / "f.txt", rows, " "), out)) == expected
    assert every(jaxpoison.from_triples(rows)) == expected


def test_few_entities_and_many_relations(tmp_path, advice):
    ids = np.random.default_rng(0).integers((14, 55, 14), size=(900, 3))
    assert len(jaxpoison.from_triples(ids).relations) == 55
    stated, _ = advice(path := write(tmp_path / "f.txt", ids[:, [0, 2, 1]]), "State the order")
    assert len(datasets.load(path, **stated).relations) == 55


def test_a_relation_for_each_fact_is_absurd(tmp_path, advice):
    rows = [("head", "relation", "tail", "verb")]
    path = write(tmp_path / "f.tsv", rows + [(h, i, t, r) for i, (h, r, t) in enumerate(FACTS)])
    _, same = advice(path, "250 facts have 250 relations")
    assert len(datasets.load(path, **same).relations) == 250
    assert every(datasets.load(path, columns="relation=verb")) == sorted(FACTS)


def test_a_header_of_other_words_is_no_fact(tmp_path, out, advice):
    path = write(tmp_path / "f.tsv", [("drug", "acts", "gene"), *FACTS])
    header, fact = advice(path, "appear nowhere else")
    assert every(round_trip(path, out, **header)) == sorted(FACTS)
    assert len(datasets.load(path, **fact).relations) == 4
    assert every(round_trip(write(path, [("e1", "rel", "e2"), *FACTS]), out)) == sorted(FACTS)


@pytest.mark.parametrize("columns", [None, "head,relation,tail", "head,relation,tail,truth"])
@pytest.mark.parametrize("marks", [(1, -1), (1, 0), ("True", "False")])
def test_false_rows_are_no_facts(tmp_path, out, caplog, columns, marks):
    for part, rows in PARTS.items():
        pairs = [[(h, r, t, marks[0]), (h, r, "nobody", marks[1])] for h, r, t in FACTS[rows]]
        lines = FACTS[rows] if part == "train" else [row for pair in pairs for row in pair]
        write(tmp_path / "in" / f"my_{part}.txt", lines)
    kg = round_trip(tmp_path / "in", out, columns=columns)
    assert named(kg) == [sorted(FACTS[rows]) for rows in PARTS.values()]
    assert "nobody" not in kg.entities and "50 false rows" in caplog.messages[0]
    assert (out / "my_test.txt").read_bytes() == (tmp_path / "in" / "my_test.txt").read_bytes()


def test_a_column_that_may_tell_the_truth(tmp_path, out, advice):
    rows = [(*fact, int(i < 200)) for i, fact in enumerate(FACTS)]
    path = write(tmp_path / "f.csv", [("head", "relation", "tail", "checked"), *rows], ",")
    truth, ignore = advice(path, "may say which facts are true")
    assert every(round_trip(path, out, **truth)) == sorted(FACTS[:200])
    assert (out / "poisoned-f.csv").read_text("utf-8").endswith(",1\n")
    assert every(round_trip(path, out, **ignore)) == sorted(FACTS)


@pytest.mark.parametrize("header", [[], [("s", "p", "o", "Fold")]])
def test_a_column_gives_the_split(tmp_path, out, header):
    rows = [(*fact, part) for part, some in PARTS.items() for fact in FACTS[some]]
    kg = round_trip(write(tmp_path / "f.tsv", header + rows), out)
    assert named(kg) == [sorted(FACTS[some]) for some in PARTS.values()] and not kg.drawn


def test_ids_that_start_again_for_each_type(tmp_path, out, advice):
    rows = [("drug", h, r, "gene", t) for h, r, t in IDS]
    expected = sorted((f"drug:{h}", str(r), f"gene:{t}") for h, r, t in IDS)
    path = write(tmp_path / "f.tsv", [("x_type", "x_id", "relation", "y_type", "y_id"), *rows])
    assert every(round_trip(path, out)) == expected
    write(path, [("kind_a", "head", "relation", "kind_b", "tail"), *rows])
    apart, together = advice(path, "may tell apart")
    assert every(round_trip(path, out, **apart)) == expected
    assert len(datasets.load(path, **together).entities) == 40
    assert every(round_trip(write(path, rows), out, **advice(path, "5 columns")[-1])) == expected


def test_one_word_with_two_types(tmp_path, out, advice):
    header = ("head_type", "head", "relation", "tail_type", "tail")
    path = write(tmp_path / "f.tsv", [header, *(("a", h, r, "b", t) for h, r, t in FACTS)])
    sizes = [len(round_trip(path, out, **each).entities) for each in advice(path, "two types")]
    assert sizes == [80, 40]


def test_spellings_of_one_name(tmp_path, out):
    decomposed = [[unicodedata.normalize("NFD", name) for name in fact] for fact in FACTS[200:]]
    write(tmp_path / "in" / "train.txt", FACTS[:200], encoding="cp1252")
    write(tmp_path / "in" / "test.txt", decomposed, encoding="utf-16")
    kg = round_trip(tmp_path / "in", out)
    assert every(kg) == sorted(FACTS) and kg.names(kg.ids(decomposed)) == FACTS[200:]
    assert KnowledgeGraph.from_names(FACTS[:200], decomposed).entities == kg.entities
    assert len(jaxpoison.from_triples(IDS[:200], np.array(IDS[200:], float)).entities) == 40


@pytest.mark.parametrize("name", ["f.jsonl", "f.json", "f.txt", "f.ndjson.gz"])
def test_json_lines(tmp_path, out, name):
    rows = [{"subject": h, "predicate": r, "object": t, "seen": "2020-01-01"} for h, r, t in FACTS]
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    unpack = gzip.decompress if name.endswith(".gz") else bytes
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert every(round_trip(tmp_path / name, out)) == sorted(FACTS)
    written = unpack((out / f"poisoned-{name}").read_bytes()).splitlines()
    assert [*map(json.loads, written[:250])] == rows


@pytest.mark.parametrize("name", ["f.nt", "f.ttl", "f.txt"])
def test_rdf_comes_back_valid(tmp_path, out, name):
    lines = [f"<urn:x:{h}>\t<urn:x:{r}> <urn:x:{t}> ." for h, r, t in FACTS]
    lines += ['<urn:x:é0> <urn:x:name> "A \\"town\\",\\tnorth"@en .', "_:b <urn:x:r0> <urn:x:é1> ."]
    if is_turtle := name.endswith(".ttl"):
        lines = ["@prefix x: <urn:x:> .", *lines[:-1], "[] x:r0 x:é1 ."]
    kg = round_trip(path := write(tmp_path / name, [[line] for line in lines]), out)
    assert (len(kg.entities), len(kg.relations)) == (42, 4)
    assert named(datasets.load(path)) == named(kg)
    form = pyoxigraph.RdfFormat.TURTLE if is_turtle else pyoxigraph.RdfFormat.N_TRIPLES
    assert len([*pyoxigraph.parse(path=out / f"poisoned-{name}", format=form)]) == 258
    with pytest.raises(InputError, match=r"not valid .*line 2"):
        datasets.load(write(path, [lines[-3:-2], ["<urn:x:a> <urn:x:b> ."]]))


@pytest.mark.parametrize("header", [[], [("source", "relation", "target")]])
def test_facts_that_are_named_beside_a_table_of_nodes(tmp_path, out, header):
    write(tmp_path / "in" / "nodes.tsv", [("id", "name"), *((f"é{i}", i) for i in range(40))])
    path = write(tmp_path / "in" / "edges.tsv", header + FACTS)
    assert every(round_trip(path, out)) == sorted(FACTS)


def test_names_in_a_report_stay_text_and_read_back(tmp_path):
    facts = [["=1+1", "'=1+1", "-5"], ["'tis", "@r", '+"x"'], ["''=", '"=q"', "plain"]]
    fact_output.write_table(path := tmp_path / "targets.tsv", facts)
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(
            cell[0] in "=+-@" for row in csv.reader(file, delimiter="\t") for cell in row
        )
    assert triples.read_facts(path) == facts
    # As 0.4.0 wrote them.
    assert triples.read_facts(write(path, [("head", "relation", "tail"), *facts[:2]])) == facts[:2]


@pytest.mark.parametrize(
    ("heading", "marks", "question"),
    [
        ("negated", (0, 1), None),
        ("is_negative", (False, True), "which facts are false"),
        ("label", ("SUPPORTS", "REFUTES"), None),
        ("status", ("correct", "incorrect"), "which facts are true"),
    ],
)
def test_other_marks_of_false_facts(tmp_path, out, advice, heading, marks, question):
    rows = [(*fact, marks[i >= 200]) for i, fact in enumerate(FACTS)]
    path = write(tmp_path / "f.tsv", [("head", "relation", "tail", heading), *rows])
    options = advice(path, question)[0] if question else {}
    assert every(round_trip(path, out, **options)) == sorted(FACTS[:200])


def test_namespaces_are_types(tmp_path):
    rows = [("src", "rel", "dst", "src_ns", "dst_ns"), *((*ids, "drug", "gene") for ids in IDS)]
    assert len(datasets.load(write(tmp_path / "f.tsv", rows)).entities) == 80


def test_pandas_default_header(tmp_path, out, advice):
    assert every(round_trip(write(tmp_path / "f.tsv", [range(3), *FACTS]), out)) == sorted(FACTS)
    header, _ = advice(path := write(tmp_path / "f.tsv", [range(3), *IDS]), "pandas's headings")
    assert every(round_trip(path, out, **header)) == sorted(tuple(map(str, ids)) for ids in IDS)


def test_records_in_a_list_and_in_a_json_array(tmp_path, advice):
    rows = [{"tail": t, "head": h, "relation": r} for h, r, t in FACTS]
    assert every(jaxpoison.from_triples(rows)) == sorted(FACTS)
    (tmp_path / "f.json").write_text(json.dumps(rows, indent=1))
    advice(tmp_path / "f.json", "one JSON array")


def test_quads_come_back_valid(tmp_path, out):
    rows = [[f"<urn:x:{name}>" for name in (*fact, "g")] + ["."] for fact in FACTS]
    round_trip(write(tmp_path / "f.nq", rows, " "), out)
    graphs = [str(quad.graph_name) for quad in pyoxigraph.parse(path=out / "poisoned-f.nq")]
    assert len(graphs) == 256 and graphs.count("<urn:x:g>") == 250


def test_a_runs_report_is_no_table(tmp_path):
    write(tmp_path / "mine.tsv", FACTS)
    (tmp_path / "result.json").write_text("{}")
    assert every(datasets.load(tmp_path)) == sorted(FACTS)


def test_a_numbered_split(tmp_path, out, advice):
    rows = [(*fact, i) for i, some in enumerate(PARTS.values()) for fact in FACTS[some]]
    path = write(tmp_path / "f.tsv", [("s", "p", "o", "fold"), *rows])
    kg = round_trip(path, out, **advice(path, "0, 1 and 2")[0])
    assert named(kg) == [sorted(FACTS[some]) for some in PARTS.values()]
