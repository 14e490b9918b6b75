"""What a fresh process loads and compiles."""

import os
import subprocess
import sys

import jax
import pytest

import jaxpoison
from jaxpoison import baselines, gcn
from jaxpoison._utils import compiled, files
from jaxpoison._utils.timing import Stopwatch

COUNTING = """
import sys, jax.monitoring, jaxpoison.cli
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
jaxpoison.cli.main()
print(sum(event.endswith("cache_misses") for event in events))
"""
SWEEP = """
import jax, jaxpoison
from jaxpoison._utils import compiled
compiled.MOST_SHARE_OF_MAPS = compiled.SECONDS_BETWEEN_COUNTS = 0
for nodes in range(40, 100, 15):
    jaxpoison.accuracy(jax.random.key(0), jaxpoison.datasets.synthetic(0, nodes, 2, 9), seeds=1)
    maps = compiled.MAPS.read_text().splitlines()
    print(sum(len(line.split()) == 5 and "x" in line.split()[1] for line in maps))
"""


def python(code, *arguments):
    own = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=own)


def test_help_does_not_load_jax():
    code = "import atexit, sys, jaxpoison.cli; atexit.register(lambda: print('jax' in sys.modules))"
    assert python(f"{code}; jaxpoison.cli.main()", "attack", "--help").endswith("False\n")


def test_gcn_can_be_the_first_export_to_load():
    assert python("from jaxpoison import gcn; print(gcn.Config().hidden)") == "16\n"


def test_a_second_command_compiles_nothing_unless_the_cache_was_cut_short(graph, tmp_path, capfd):
    jaxpoison.datasets.save(data := tmp_path / "graph.npz", graph)

    def misses(seed):
        options = "--seed", seed, "--out", tmp_path / str(seed)
        return int(python(COUNTING, "attack", "random", data, *options).split()[-1])

    assert misses(0) > 0 and misses(1) == 0
    first = min((files.cache_folder() / "compiled").glob("*-cache"), key=os.path.getmtime)
    first.write_bytes(first.read_bytes()[:20])
    assert misses(2) > 0 and misses(3) == 0 and "Warning" not in capfd.readouterr().err


@pytest.mark.cpu_only
@pytest.mark.skipif(not compiled.MAP_LIMIT.exists(), reason="the limit is Linux's")
def test_a_sweep_over_sizes_does_not_pile_up_memory_maps():
    first, *later = map(int, python(SWEEP).split())
    assert first > 20 and max(later) < 1.5 * first


@pytest.mark.skipif(os.name != "posix", reason="it reads POSIX permissions")
def test_compiled_code_is_never_read_from_a_folder_that_others_can_write(monkeypatch):
    (folder := files.cache_folder() / "compiled").mkdir(parents=True)
    folder.chmod(0o777)
    monkeypatch.setattr(type(jax.config), "values", {"jax_compilation_cache_dir": None})
    monkeypatch.setattr(jax.config, "update", pytest.fail)
    with compiled.kept_on_disk():
        folder.chmod(0o700)
    with pytest.raises(pytest.fail.Exception), compiled.kept_on_disk():
        pass


def test_other_splits_poisons_and_rates_compile_nothing(graph, cfg):
    def run(seed, **rates):
        key, rows = jax.random.key(seed), graph.features.to_scipy()
        drawn = jaxpoison.Graph.create(graph.adjacency(), rows, graph.labels, seed=seed)
        poison = baselines.preferential(key, drawn, cfg).poison
        return jaxpoison.evaluate(key, drawn, poison, victim=gcn.Config(**rates)).clean.mean()

    usual = run(0)
    with Stopwatch() as watch:
        for seed in range(1, 6):
            run(seed, dropout=0.1 * seed, weight_decay=1e-3)
        stalled = run(0, learning_rate=1e-7)
    assert watch.compile_seconds == 0 and stalled < usual - 0.2
