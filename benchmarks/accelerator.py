"""The device's tests and the accelerator figures, in under ten minutes.

python benchmarks/accelerator.py --out accelerator/

It names every test that failed, and every stage that failed or ran out of time, and then exits with
1. Each stage leaves its log and whatever it had measured in `--out`.
"""

import importlib.util
import json
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tyro
from processes import spawn

HERE = Path(__file__).parent
TESTED = "hdqn", "nipa", "rata", "graph", "kg"
# Each stage's share of the time that is left when it starts.
SHARES = {"tests": 0.5, "throughput": 0.5, "scale": 1.0}
OPTIONS = {
    "throughput": ["--no-deeprobust", "--batches", "128", "512"],
    "scale": ["--jobs", "cora_ml", "fb15k", "arxiv"],
}


def run_tests(limit: float) -> tuple[str, dict[str, Any]]:
    """A process for each file, side by side, since the tests mostly compile on the host."""
    files = [path for name in TESTED for path in (HERE.parent / "tests" / name).rglob("test_*.py")]
    if not importlib.util.find_spec("pykeen"):
        files = [path for path in files if "pykeen" not in path.name]
    files.sort(key=lambda path: -path.stat().st_size)
    started = time.monotonic()

    def run(path: Path) -> tuple[str, dict[str, Any]]:
        words = ["-m", "pytest", "-v", "-n0", "--tb=short", "-p", "no:cacheprovider", str(path)]
        return spawn(words, None, started + limit - time.monotonic())

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        logs, abouts = zip(*pool.map(run, files), strict=True)
    printed = "".join(logs)
    results = re.findall(r"^(\S+::.*?) (PASSED|FAILED|ERROR)", printed, re.MULTILINE)
    report = {
        "seconds": time.monotonic() - started,
        "passed": sum(result == "PASSED" for _, result in results),
        "failed": [test for test, result in results if result != "PASSED"],
    }
    for fault in ("error", "stopped"):
        if names := [path.name for path, it in zip(files, abouts, strict=True) if fault in it]:
            report[fault] = names
    return printed, report


def main(out: Path, stages: tuple[str, ...] = tuple(SHARES), seconds: float = 570) -> None:
    """`seconds` is the limit for all the stages together."""
    out.mkdir(parents=True, exist_ok=True)
    deadline, report = time.monotonic() + seconds, dict[str, Any]()
    for name in stages:
        limit = (deadline - time.monotonic()) * (1 if name == stages[-1] else SHARES[name])
        if name == "tests":
            printed, about = run_tests(limit)
        else:
            words = [str(HERE / f"{name}.py"), *OPTIONS[name], "--out", str(out / f"{name}.json")]
            printed, about = spawn(words, None, limit)
            print(printed, end="")
        (out / f"{name}.log").write_text(printed)
        report[name] = about
        print(name, json.dumps(about), flush=True)
        (out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    sys.exit(any({"error", "stopped"} & set(about) for about in report.values()))


if __name__ == "__main__":
    tyro.cli(main)
