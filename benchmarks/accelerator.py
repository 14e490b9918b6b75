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
    """With a worker for each core, since the tests mostly compile on the host."""
    folders = [str(HERE.parent / "tests" / name) for name in TESTED]
    workers = os.process_cpu_count()
    options = f"-v -n {workers} --maxprocesses {workers} --tb=short -p no:cacheprovider".split()
    if not importlib.util.find_spec("pykeen"):
        options.append("--ignore-glob=*pykeen*")
    printed, about = spawn(["-m", "pytest", *options, *folders], None, limit)
    results = re.findall(r"\] (PASSED|FAILED|ERROR) (.*\S)", printed)
    failed = [test for result, test in results if result != "PASSED"]
    return printed, about | {"passed": len(results) - len(failed), "failed": failed}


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
