"""The device's tests and the accelerator figures, in under ten minutes.

python benchmarks/accelerator.py --out accelerator/

It names every test that failed, and every stage that failed or ran out of time, and then exits with
1. Each stage leaves its log and whatever it had measured in `--out`.
"""

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import tyro
from processes import spawn

HERE = Path(__file__).parent
TESTS = [str(HERE.parent / "tests" / name) for name in ("hdqn", "nipa", "rata", "graph", "kg")]
# Each stage's command, and its share of the time that is left when it starts.
STAGES = {
    "tests": (["-m", "pytest", "-v", "--tb=short", "-p", "no:cacheprovider", *TESTS], 0.5),
    "throughput": (
        [str(HERE / "throughput.py"), "--no-deeprobust", "--batches", "128", "512", "--out", "OUT"],
        0.45,
    ),
    "scale": ([str(HERE / "scale.py"), "--jobs", "cora_ml", "fb15k", "arxiv", "--out", "OUT"], 1.0),
}


def main(out: Path, stages: tuple[str, ...] = tuple(STAGES), seconds: float = 570) -> None:
    """`seconds` is the limit for all the stages together."""
    out.mkdir(parents=True, exist_ok=True)
    deadline, report = time.monotonic() + seconds, dict[str, Any]()
    for name in stages:
        words, share = STAGES[name]
        words = [str(out / f"{name}.json") if word == "OUT" else word for word in words]
        limit = (deadline - time.monotonic()) * (1 if name == stages[-1] else share)
        printed, about = spawn(words, None, limit)
        (out / f"{name}.log").write_text(printed)
        if name == "tests":
            results = re.findall(r"^(\S+::.*?) (PASSED|FAILED|ERROR)", printed, re.MULTILINE)
            about["passed"] = sum(result == "PASSED" for _, result in results)
            about["failed"] = [test for test, result in results if result != "PASSED"]
        else:
            print(printed, end="")
        report[name] = about
        print(name, json.dumps(about), flush=True)
        (out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    sys.exit(any({"error", "stopped"} & set(about) for about in report.values()))


if __name__ == "__main__":
    tyro.cli(main)
