"""Two real processes on loopback, each with simulated devices and a folder of its own."""

import json
import os
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxpoison import cli
from jaxpoison.cli.cluster import started
from jaxpoison.cli.options import Cluster

JOB = Path(__file__).with_name("job.py")


@pytest.fixture
def launch(tmp_path):
    processes = []

    def start(arguments, devices=(1, 1)):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        for number, count in enumerate(devices):
            (folder := tmp_path / str(number)).mkdir(exist_ok=True)
            settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}
            process = subprocess.Popen(
                [sys.executable, *arguments(address, str(number))],
                cwd=folder,
                env=os.environ | settings | {"JAX_COORDINATOR_BIND_ADDRESS": address},
                stdout=subprocess.PIPE,
                text=True,
            )
            processes.append(process)
        return processes[-2:]

    yield start
    for process in processes:
        process.kill()


@pytest.mark.cpu_only
def test_four_devices_on_two_hosts_give_the_result_of_one(launch, tmp_path):
    processes = launch(lambda address, number: [JOB, address, number], devices=(2, 2))
    alone = runpy.run_path(JOB)["run"]()
    first, second = (json.loads(each.communicate()[0].splitlines()[-1]) for each in processes)
    assert first == second and first.pop("devices") == 4
    for name, values in alone.items():
        np.testing.assert_allclose(first[name], values, atol=2e-3, err_msg=name)
    assert first["compiling_again"] == 0 and first["resumed"] == first["weights"]
    assert list((tmp_path / "0" / "saved").iterdir()) and not list((tmp_path / "1").iterdir())


def test_when_one_process_dies_the_job_stops_and_can_resume(launch, tmp_path):
    command = ["attack", "random-facts", "--dim", "8", "--targets", "8", "--budget", "1"]
    eager = "from jaxpoison import cli; from jaxpoison._utils import checkpoints as c; "
    eager += "c.PERIOD_SECONDS = 0; cli.main()"

    def arguments(address, number):
        cluster = ["--coordinator", address, "--processes", "2", "--process", number]
        return ["-c", eager, *command, "--out", "run", *cluster]

    leader, other = launch(arguments)
    while leader.poll() is None and not list(tmp_path.glob("0/run/*/victim-*.npz")):
        time.sleep(0.02)
    other.kill()
    assert leader.wait(200) != 0 and not (tmp_path / "0/run/result.json").exists()
    leader, other = launch(arguments)
    said = [each.communicate()[0] for each in (leader, other)]
    assert leader.returncode == other.returncode == 0
    assert "wrote run" in said[0] and "wrote" not in said[1]
    report = json.loads((tmp_path / "0/run/result.json").read_text())
    assert report["devices"] == 2 and report["added_facts"] and not list((tmp_path / "1").iterdir())


def test_the_coordinator_listens_only_on_its_address(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *args, **named: calls.append(named))
    with started(Cluster(False, "127.0.0.1:1234", 2, 0)):
        assert calls[0]["coordinator_bind_address"] == "127.0.0.1:1234"


def test_half_an_address_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="together"):
        cli.main(["attack", "nipa", "--out", str(tmp_path), "--processes", "2"])
