"""What a fresh process loads and compiles."""

import os
import subprocess
import sys

import jax
import pytest

import jaxpoison
from jaxpoison import baselines, gcn
from jaxpoison.storage import cache
from jaxpoison.timing import Stopwatch

COUNTING = """
import sys, jax.monitoring, jaxpoison.cli
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
jaxpoison.cli.main()
print(sum(event.endswith("cache_misses") for event in events))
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


def test_a_second_command_compiles_nothing_for_another_seed(graph, tmp_path):
    jaxpoison.datasets.save(data := tmp_path / "graph.npz", graph)
    misses = [
        int(
            python(
                COUNTING, "attack", "random", data, "--seed", n, "--out", tmp_path / str(n)
            ).split()[-1]
        )
        for n in range(2)
    ]
    assert misses[0] > 0 and misses[1] == 0


@pytest.mark.skipif(os.name != "posix", reason="it reads POSIX permissions")
def test_compiled_code_is_never_read_from_a_folder_that_others_can_write(monkeypatch):
    (folder := cache.cache_folder() / "compiled").mkdir(parents=True)
    folder.chmod(0o777)
    monkeypatch.setattr(type(jax.config), "values", {"jax_compilation_cache_dir": None})
    monkeypatch.setattr(jax.config, "update", pytest.fail)
    cache.keep_compiled()
    folder.chmod(0o700)
    with pytest.raises(pytest.fail.Exception):
        cache.keep_compiled()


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
