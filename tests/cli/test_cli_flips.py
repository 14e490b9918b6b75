import csv
import json

import pytest

from jaxpoison import cli, datasets


@pytest.fixture
def folder(graph, tmp_path, monkeypatch):
    """The graph as two tables, with text for ids."""
    monkeypatch.chdir(tmp_path)
    datasets.save("data", graph)
    for name, ends in ("nodes", 1), ("edges", 2):
        head, *rows = csv.reader((path := tmp_path / "data" / f"{name}.csv").read_text().split())
        rows = [[*(f"n{cell}" for cell in row[:ends]), *row[ends:]] for row in rows]
        path.write_text("".join(",".join(row) + "\n" for row in [head, *rows]))
    return tmp_path


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def pairs(rows, first, second):
    return {frozenset((row[first], row[second])) for row in rows}


def test_targets_at_test_time_go_from_a_file_of_ids_to_a_list_of_changes(folder, graph, capsys):
    names = [f"n{node}" for node in graph.idx_test[:10]]
    (folder / "nodes.txt").write_bytes("\ufeffid\r\n{}\r\n".format("\r\n".join(names)).encode())
    cli.main(
        [
            "attack",
            "edges",
            "data",
            "--targets",
            "nodes.txt",
            "--flips",
            "3",
            "--stage",
            "test",
            "--out",
            "run",
        ]
    )
    changes, targets = (table(folder / "run" / name) for name in ("changes.csv", "targets.csv"))
    before, after = (
        pairs(table(folder / it / "edges.csv"), "source", "target") for it in ("data", "run")
    )
    assert before ^ after == pairs(changes, "node", "partner") and len(changes) == 30
    assert after - before == pairs(
        [it for it in changes if it["action"] == "add"], "node", "partner"
    )
    assert [row["node"] for row in targets] == names
    assert sorted(row["node"] for row in changes) == sorted(3 * names)
    result = json.loads((folder / "run" / "result.json").read_text())
    turned = result["turned_targets"]
    assert turned["poisoned"] == sum(row["turned"] == "True" for row in targets) > turned["random"]
    assert result["config"]["stage"] == "test" and "one trained GCN" in capsys.readouterr().out


def test_flipped_labels_are_written_back_and_can_be_scanned(folder):
    cli.main(["attack", "labels", "data", "--flips", "20%", "--out", "run"])
    before, after = (
        {row["id"]: row["label"] for row in table(folder / it / "nodes.csv")}
        for it in ("data", "run")
    )
    listed = [[*row.values()] for row in table(folder / "run" / "changes.csv")]
    differ = [
        ["label", node, old, after[node]] for node, old in before.items() if after[node] != old
    ]
    assert sorted(listed) == sorted(differ) and len(listed) == 6
    cli.main(["scan", "run", "--of", "labels", "--out", "suspects.csv"])
    suspects = [row["node"] for row in table(folder / "suspects.csv")]
    assert len(suspects) == 30 and len({row[1] for row in listed} & {*suspects[:10]}) >= 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("edges --ratio 0.1", "--ratio does not apply to edges"),
        ("edges --no-labels", "--no-labels does not apply"),
        ("edges --paper", "--paper does not apply"),
        ("nipa --flips 3", "--flips does not apply to nipa"),
        ("edges --episodes 3", "does not learn"),
        ("edges-agent --batch 3", "has no batch"),
        ("labels --stage test", "reads no labels"),
        ("labels --flips 500", "cannot be spent"),
        ("edges --targets none.txt", "is not a file"),
        ("edges --targets nodes.txt", "'n300', which is no node's id"),
    ],
)
def test_bad_options_end_with_a_message_and_write_nothing(folder, words, cause):
    (folder / "nodes.txt").write_text("n300\nn1\n")
    method, *options = words.split()
    with pytest.raises(SystemExit, match=cause):
        cli.main(["attack", method, "data", *options, "--out", "run"])
    assert not (folder / "run").exists()
