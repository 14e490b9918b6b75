import csv
import gzip

import numpy as np
import pandas as pd
import pytest

import jaxpoison
from jaxpoison import InputError, datasets

PARTS = ("train", "valid", "test")


def named(kg):
    return [sorted(kg.names(getattr(kg, part))) for part in PARTS]


def odd_facts(seed):
    rng, letters = np.random.default_rng(seed), [*"ab07 ,;\"'=.eé東", "NA"]
    names = {"".join(rng.choice(letters, rng.integers(1, 5))).strip() for _ in range(30)} - {""}
    names = sorted(names | {"NA", "null", "nan", "007", "7", "1e3"})
    return sorted({(*map(str, rng.choice(names, 2)), names[i % 4]) for i in range(200)})


def write(path, rows, header=None, delimiter=","):
    if path.suffix == ".parquet":
        return pd.DataFrame(rows, columns=header).to_parquet(path)
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "wt", encoding="utf-8", newline=""
    ) as f:
        csv.writer(f, delimiter=delimiter).writerows([header] * bool(header) + rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("name", "header", "delimiter"),
    [
        ("facts.tsv", None, "\t"),
        ("facts.csv", ["Subject", "Object", "Predicate"], ","),
        ("facts.csv.gz", None, ";"),
        ("facts.parquet", ["head", "tail", "relation"], None),
    ],
)
def test_one_file_is_split_and_comes_back(tmp_path, seed, name, header, delimiter):
    rows, columns = odd_facts(seed), None if header else "head,tail,relation"
    write(tmp_path / name, rows + rows[:3], header, delimiter)
    kg = datasets.load(tmp_path / name, seed, columns=columns)
    assert sorted(fact for part in named(kg) for fact in part) == sorted(
        (h, r, t) for h, t, r in rows
    )
    assert len(kg.valid) == len(kg.test) == round(len(rows) / 10)
    assert kg.degrees.all() and kg.relation_counts.all()
    facts = [(h, r, t) for h, t, r in rows[::-1]]
    assert named(jaxpoison.from_triples(facts, seed=seed)) == named(kg)

    candidates = np.array([[0, 0, tail] for tail in range(len(kg.entities))])
    known = kg.codes(np.concatenate([kg.train, kg.valid, kg.test]))
    poisoned = kg.with_facts(candidates[~np.isin(kg.codes(candidates), known)][:5])
    files = datasets.save(tmp_path / "out", poisoned)
    suffix = name.removeprefix("facts")
    assert [f.name for f in files] == [*(part + suffix for part in PARTS), f"poisoned-{name}"]
    assert named(datasets.load(tmp_path / "out", 9, columns=columns)) == named(poisoned)
    whole = datasets.load(files[-1], columns=columns)
    assert sum(map(len, named(whole))) == len(rows) + 5


def test_three_files_come_back_line_for_line(tmp_path, caplog):
    texts = {
        "Train.csv": "head,relation,tail,year\na,r,b,1999\na,r,b,2000\nb,r,c,\n",
        "dev.csv": "head,relation,tail,year\nc,r,a,2001\na,r,b,2001\n",
        "test.csv": "head,relation,tail,year\nc,r,new,2002\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    datasets.save(tmp_path / "out", datasets.load(tmp_path).with_facts([("a", "r", "c")]))
    texts["Train.csv"] += "a,r,c,\n"
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == texts
    (line,) = caplog.messages
    for count in ("1 column not", "1 repeated fact", "1 held-out fact also", "1 entity in no"):
        assert count in line


def test_validation_facts_are_drawn_where_only_they_are_missing(kg, tmp_path):
    for part in ("train", "test"):
        write(tmp_path / f"{part}.txt", kg.names(getattr(kg, part)), delimiter=" ")
    train, valid, test = named(loaded := datasets.load(tmp_path))
    assert [sorted(train + valid), test] == named(kg)[::2] and valid
    datasets.save(tmp_path / "out", loaded)
    assert named(datasets.load(tmp_path / "out", seed=1)) == [train, valid, test]


def test_lists_arrays_and_frames_agree(kg, tmp_path):
    parts = [kg.names(getattr(kg, part)) for part in PARTS]
    forms = [
        iter,
        np.array,
        pd.DataFrame,
        lambda facts: pd.DataFrame(facts, columns=["Head", "Relation", "Tail"]).iloc[::-1, ::-1],
        lambda facts: pd.DataFrame(facts, columns=["s", "p", "o"], dtype="category"),
    ]
    for number, form in enumerate(forms):
        read = jaxpoison.from_triples(*map(form, parts))
        assert named(read) == named(kg)
        datasets.save(tmp_path / str(number), read.with_facts([[0, 0, 0]]))
        assert len(datasets.load(tmp_path / str(number)).train) == len(kg.train) + 1
    with pytest.raises(InputError, match="train: row 2 has no tail"):
        jaxpoison.from_triples([("a", "r", "b"), ("a", "r", None)])


def test_openkes_layout_comes_back(real_data, tmp_path):
    kg = datasets.load("wn18rr").with_facts([[0, 1, 2]])
    datasets.save(tmp_path, kg)
    assert (tmp_path / "train2id.txt").read_text().endswith("\n0 2 1\n")
    np.testing.assert_array_equal(datasets.load(tmp_path).train, kg.train)


def edited(kg, spell=str):
    """Without (a, r, b), with (a, r, c), and in another order."""
    gone, new = (tuple(map(spell, fact)) for fact in ("arb", "arc"))
    return kg.with_training([new, *(fact for fact in kg.names(kg.train)[::-1] if fact != gone)])


def test_a_deleted_fact_loses_its_true_training_rows_and_no_others(tmp_path):
    header = "head,relation,tail,truth,split,year"
    train = ["b,r,c,yes,Train,2", "a,r,b,no,Train,4", "b,r,c,yes,Train,5", "c,r,a,yes,Train,6"]
    held = ["a,r,b,yes,dev,7", "b,r,a,yes,test,8"]
    lines = [header, "a,r,b,yes,Train,1", train[0], "a,r,b,yes,Train,3", *train[1:], *held]
    (tmp_path / "facts.csv").write_text("\n".join(lines))
    after = edited(datasets.load(tmp_path / "facts.csv"))
    files = datasets.save(tmp_path / "out", after)
    assert {file.name: file.read_text().splitlines() for file in files} == {
        "train.csv": [header, *train, "a,r,c,yes,Train,"],
        "valid.csv": [header, held[0]],
        "test.csv": [header, held[1]],
        "poisoned-facts.csv": [header, *train, *held, "a,r,c,yes,Train,"],
    }
    assert named(datasets.load(tmp_path / "out")) == named(datasets.load(files[-1])) == named(after)


@pytest.mark.parametrize(
    ("suffix", "header", "row", "spell"),
    [
        (".tsv", "", "{0}\t{1}\t{2}\n", str),
        (".csv", "s,p,o,s_type,o_type\n", "{0},{1},{2},is_{0},is_{2}\n", str),
        (".jsonl", "", '{{"head": "{0}", "relation": "{1}", "tail": "{2}"}}\n', str),
        (".nt", "", "<urn:{0}> <urn:{1}> <urn:{2}> .\n", "<urn:{}>".format),
        (".ttl", "", "<urn:{0}> <urn:{1}> <urn:{2}> .\n", "<urn:{}>".format),
    ],
)
def test_edits_go_back_into_three_files(tmp_path, suffix, header, row, spell):
    def content(facts):
        return header + "".join(row.format(*fact) for fact in facts.split())

    for part, facts in zip(PARTS, ("arb brc arb cra", "bra", "crb"), strict=True):
        (tmp_path / (part + suffix)).write_text(content(facts))
    files = datasets.save(tmp_path / "out", after := edited(datasets.load(tmp_path), spell))
    assert [file.read_text() for file in files] == [*map(content, ("brc cra arc", "bra", "crb"))]
    assert named(datasets.load(tmp_path / "out")) == named(after)


def test_a_deleted_fact_leaves_a_file_that_was_split_by_seed(kg, tmp_path):
    write(tmp_path / "facts.tsv", rows := kg.names(kg.train), delimiter="\t")
    read = datasets.load(tmp_path / "facts.tsv")
    files = datasets.save(tmp_path / "out", after := read.with_training(read.train[5:]))
    gone = read.names(read.train[:5])
    assert files[-1].read_text().splitlines() == ["\t".join(r) for r in rows if r not in gone]
    assert named(datasets.load(tmp_path / "out")) == named(after)


def test_edits_go_back_into_openkes_files(tmp_path):
    texts = {
        "entity2id.txt": "3\na\t0\nb\t1\nc\t2\n",
        "relation2id.txt": "1\nr\t0\n",
        "train2id.txt": "5\n0 1 0\n1 2 0\n0 1 0\n2 0 0\n1 2 0\n",
        "valid2id.txt": "1\n1 0 0\n",
        "test2id.txt": "0\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    files = datasets.save(tmp_path / "out", after := edited(datasets.load(tmp_path)))
    texts["train2id.txt"] = "4\n1 2 0\n2 0 0\n1 2 0\n0 2 0\n"
    assert {file.name: file.read_text() for file in files} == texts
    assert named(datasets.load(tmp_path / "out")) == named(after)


def test_other_test_facts_are_written_to_plain_tables(kg, tmp_path):
    read = jaxpoison.from_triples(*(kg.names(getattr(kg, part)) for part in PARTS))
    files = datasets.save(tmp_path, after := read.with_parts(read.train, read.valid, read.test[1:]))
    assert [file.name for file in files] == ["train.tsv", "valid.tsv", "test.tsv"]
    assert named(datasets.load(tmp_path)) == named(after)
