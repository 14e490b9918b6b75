import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import jaxpoison
from jaxpoison import cli, registry
from jaxpoison.io.graph import npz


@pytest.fixture
def attack(graph, tmp_path):
    npz.write(graph, (tmp_path / "my graph.npz"))

    def call(method, *options, data=tmp_path / "my graph.npz"):
        defaults = ["--ratio", "0.03", "--out", str(tmp_path / "run")]
        cli.main(["attack", method, str(data), *defaults, *options])

    return call


@pytest.mark.parametrize("method", ["nipa", "nipa-wo"])
def test_what_a_run_writes(attack, graph, tmp_path, capsys, method):
    attack(method, "--seed", "3", "--episodes", "32")
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (result["format_version"], result["seed"], result["config"]["ratio"]) == (1, 3, 0.03)
    assert result["config"]["choose_labels"] == (method == "nipa")
    assert result["versions"]["jax"] == jax.__version__
    assert result["poisoned_accuracy"] < result["clean_accuracy"]
    # Of the 32 episodes, 8 are whole and 24 refine half of a poison.
    assert result["steps"] == 20 * result["injected_edges"] and result["steps_per_second"] > 0
    assert 0 <= result["compile_seconds"] < result["total_seconds"]
    printed = capsys.readouterr()
    assert f"{result['poisoned_accuracy']:.4f}" in printed.out and "100%" in printed.err

    with np.load(tmp_path / "run" / "poisoned.npz", allow_pickle=False) as arrays:
        adjacency, features = (
            sp.csr_array(
                tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr")),
                arrays[f"{name}_shape"],
            )
            for name in ("adj", "attr")
        )
        assert arrays["idx_injected"].tolist() == list(range(300, 309))
        assert arrays["idx_train"].tolist() == [*graph.idx_train, *range(300, 309)]
        assert arrays["labels"][:300].tolist() == graph.labels.tolist()
    assert (adjacency[:300, :300] != graph.adjacency()).nnz == 0
    assert (features[:300] != graph.features.to_scipy()).nnz == 0
    stored = jaxpoison.datasets.load(tmp_path / "run" / "poisoned.npz")
    again = jaxpoison.accuracy(jax.random.key(3), stored).mean()
    assert again == pytest.approx(result["poisoned_accuracy"], abs=0.01)


def test_nothing_is_overwritten_unasked(attack, tmp_path):
    attack("random")
    poisoned = tmp_path / "run" / "poisoned.npz"
    first = poisoned.read_bytes()
    with pytest.raises(SystemExit, match="already exists"):
        attack("preferential")
    with pytest.raises(SystemExit, match="is the input"):
        attack("preferential", "--overwrite", data=poisoned)
    assert poisoned.read_bytes() == first
    attack("preferential", "--overwrite")
    assert poisoned.read_bytes() != first


def test_a_failed_write_leaves_no_file(attack, tmp_path, monkeypatch):
    def full_disk(graph, path):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(npz, "write", full_disk)
    with pytest.raises(SystemExit, match="No space left"):
        attack("random")
    assert not list((tmp_path / "run").iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ratio", "0.001"], "too small to inject one node"),
        (["--seed", "-1"], "seed must be"),
        (["--episodes", "4"], "does not learn"),
    ],
)
def test_bad_options_end_with_a_message_and_write_nothing(attack, tmp_path, options, cause):
    with pytest.raises(SystemExit, match=cause):
        attack("random", *options)
    assert not (tmp_path / "run").exists()


def test_help_lists_every_method_without_importing_jax():
    command = [sys.executable, "-X", "importtime", "-m", "jaxpoison", "attack", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(method in done.stdout for method in registry.entries(registry.Attack))
    assert "jaxlib" not in done.stderr
