import dataclasses
import functools
import itertools
import json
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import jaxpoison
from jaxpoison import InputError, baselines, cli, datasets, nipa, rata
from jaxpoison._utils import checkpoints
from jaxpoison._utils.fingerprint import fingerprint
from jaxpoison.hdqn import trainer
from jaxpoison.io import runs

KEY = jax.random.key(0)
assert_same = functools.partial(jax.tree.map, np.testing.assert_array_equal)


@pytest.fixture
def stopping(monkeypatch):
    """Calls `run` again and again, with a Ctrl-C in each call's `period`th save, until it ends."""
    monkeypatch.setattr(trainer, "CHUNK_SECONDS", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "due", True)
    save = checkpoints.save_tree

    def repeat(run, period, most=10):
        for stops in range(most):
            count = itertools.count(1)

            def save_or_stop(*args, count=count):
                if next(count) == period:
                    raise KeyboardInterrupt
                save(*args)

            monkeypatch.setattr(checkpoints, "save_tree", save_or_stop)
            try:
                return run(), stops
            except KeyboardInterrupt:
                pass
        return None, most

    return repeat


def test_nipa_resumes_to_the_same_result(graph, cfg, stopping, tmp_path, assert_repeats):
    cfg = dataclasses.replace(cfg, episodes=32)
    run = functools.partial(nipa.train, KEY, graph, cfg, checkpoint=tmp_path)
    whole, (resumed, stops) = nipa.train(KEY, graph, cfg), stopping(run, 40)
    assert stops == 2
    assert_repeats(*((each.poison, each.policy, vars(each.history)) for each in (whole, resumed)))
    # A finished search saves nothing more, and another key does not pick up its file.
    assert stopping(run, 1, 1)[0].steps_per_second > 0
    other = functools.partial(nipa.train, jax.random.key(1), graph, cfg, checkpoint=tmp_path)
    assert stopping(other, 1, 1)[0] is None
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="delete it"):
        run()


@pytest.mark.parametrize(("attack", "period"), [(baselines.greedy, 3), (baselines.fga, 7)])
def test_baselines_resume(graph, cfg, stopping, tmp_path, attack, period, assert_repeats):
    resumed, stops = stopping(lambda: attack(KEY, graph, cfg, checkpoint=tmp_path), period)
    assert stops == 1
    assert_repeats(resumed.poison, attack(KEY, graph, cfg).poison)


@pytest.mark.cpu_only
def test_rata_resumes_in_training_search_and_evaluation(kg, rata_cfg, stopping, tmp_path):
    cfg = dataclasses.replace(rata_cfg, episodes=5, training=jaxpoison.kg.Training(dim=32))

    def run(folder=tmp_path):
        result = rata.train(KEY, kg, cfg, checkpoint=folder)
        effect = jaxpoison.evaluate(KEY, kg, result.poison, 2, checkpoint=folder)
        return result.poison.facts, result.policy, result.victim.slope, effect.poisoned.scores

    resumed, stops = stopping(run, 44)
    assert stops == 5
    assert_same(resumed, run(None))
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


@pytest.mark.cpu_only
def test_a_killed_command_resumes_and_guards_its_folder(graph, tmp_path, monkeypatch):
    datasets.save(tmp_path / "data", graph)
    monkeypatch.chdir(tmp_path)
    command = ["attack", "nipa", "data", "--ratio", "0.03", "--episodes", "320", "--batch", "8"]
    eager = "from jaxpoison import cli; from jaxpoison._utils import checkpoints as c; "
    eager += "c.PERIOD_SECONDS = 0; cli.main()"
    with subprocess.Popen([sys.executable, "-c", eager, *command, "--out", "run"]) as process:
        while process.poll() is None and not list(tmp_path.glob("run/*/nipa-*.npz")):
            time.sleep(0.02)
        process.kill()
    assert [path.name[:10] for path in (tmp_path / "run").iterdir()] == ["unfinished"]
    with pytest.raises(SystemExit, match="holds another run, unfinished"):
        cli.main([*command, "--seed", "1", "--out", "run"])
    for out in ("run", "whole"):
        cli.main([*command, "--out", out])
    files = json.loads((tmp_path / "run" / "result.json").read_text())["files"]
    assert files == ["edges.csv", "nodes.csv", "poisoned.npz", "policy.npz"]
    assert {path.name for path in (tmp_path / "run").iterdir()} == {*files, "result.json"}
    for name in files[:2]:
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    cli.main([*command[:5], "--policy", "run/policy.npz", "--out", "whole", "--overwrite"])
    assert not (tmp_path / "whole" / "policy.npz").exists()
    with pytest.raises(SystemExit, match=r"edges\.csv is the input"):
        cli.main([*command, "--out", "data", "--overwrite"])


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    with checkpoints.Checkpoint(tmp_path, "stage") as saved:
        saved.save([np.arange(3)])

        def full_disk(file, **arrays):
            file.write(b"half")
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(np, "savez", full_disk)
        with pytest.raises(OSError, match=r"could not write .*stage-.*No space left"):
            saved.save([np.arange(4)])
        assert saved.load()[0].tolist() == [0, 1, 2] and len(list(tmp_path.iterdir())) == 1


def test_a_users_code_is_saved_only_under_a_name(tmp_path, caplog):
    def scaled(factor):
        return functools.wraps(baselines.random)(lambda *args: factor)

    def remembered(code, value):
        saved = checkpoints.Checkpoint(tmp_path, "stage", nipa.Config(model=code))
        return int(saved.remember(lambda: np.array(value)))

    class Tuned(jaxpoison.models.GCN):
        pass

    own = jaxpoison.Classifier(scaled(1), jax.jit(scaled(2)))
    behind = jaxpoison.Defended(jaxpoison.models.GCN(), scaled(1))
    for number, code in enumerate([scaled(1), functools.partial(scaled(1)), own, behind]):
        assert [remembered(code, value) for value in (1, 2)] == [1, 2]
        first, second = (jaxpoison.resumable(code, f"{number} {v}") for v in ("v1", "v2"))
        assert [*map(remembered, (first, first, second), (3, 4, 5))] == [3, 3, 5]
    assert [remembered(Tuned(), value) for value in (1, 2)] == [1, 2]
    assert jaxpoison.resumable(own, "mine").init_fn() == 1 and "resumable" in caplog.text
    assert [remembered(jaxpoison.models.GCN(), value) for value in (6, 7)] == [6, 6]


def test_checkpoints_of_another_version_or_input_are_named(tmp_path, caplog, monkeypatch):
    def remembered(value, *inputs):
        checkpoints._opened.clear()
        caplog.clear()
        return checkpoints.Checkpoint(tmp_path, "stage", *inputs).remember(lambda: np.array(value))

    assert remembered(1) == remembered(2) == 1 and not caplog.text
    assert remembered(3, "edited") == 3 and "other data or settings" in caplog.text
    monkeypatch.setattr(checkpoints, "__version__", "9.0.0")
    assert remembered(4) == 4 and "another version" in caplog.text and "starts over" in caplog.text


def test_an_unfinished_run_of_edited_data_or_another_version(tmp_path, caplog):
    def run(data, stops=False, overwrite=False):
        with runs.running(tmp_path, "settings", data, [], [], overwrite) as own:
            (own / "stage").touch()
            if stops:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("data", stops=True)
    with pytest.raises(InputError, match=r"input has changed.*--overwrite to start over"):
        run("edited")
    run("edited", overwrite=True)
    (tmp_path / f"unfinished-{'0' * 24}").mkdir()
    run("data")
    assert "another version" in caplog.text and not list(tmp_path.iterdir())


def test_data_keeps_the_digest_that_stored_cells_hold(real_data):
    stored = {"cora_ml": "854791380eb5041904c7b42b", "wn18": "775a4992924f8a73cda38d70"}
    assert {name: fingerprint(datasets.load(name)) for name in stored} == stored


def test_a_policy_file_is_versioned_and_never_unpickled(tmp_path):
    path = tmp_path / "policy.npz"
    jaxpoison.save_policy(path, policy := {"encoder": {}, "heads": [{"w": np.ones(2)}]})
    assert_same(jaxpoison.load_policy(path), policy)
    arrays = dict(np.load(path))
    for changes, cause in [
        ({"format_version": 2}, "format version 2"),
        ({"kind": "checkpoint"}, "not a saved policy"),
        ({"leaf_0": np.array([{}])}, "not a plain array"),
        ({"layout": '["missing"]'}, "damaged"),
    ]:
        np.savez(path, **arrays | changes)
        with pytest.raises(InputError, match=cause):
            jaxpoison.load_policy(path)
