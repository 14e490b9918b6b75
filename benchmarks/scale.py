"""The headline jobs as commands, from a cold start, on whatever device JAX finds.

python benchmarks/scale.py --out scale.json --dblp path/to/dblp.npz

Every time includes compilation, and the victims that judge no poison, Random and the attack.
Peak memory is the host's. A rerun skips the jobs that `--out` holds.
"""

import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import tyro
from inputs import arxiv_sized
from processes import spawn

from jaxpoison import datasets
from jaxpoison._utils.cells import Cells

JOBS = {
    "cora_ml": "nipa cora_ml",
    "dblp": "nipa DBLP",
    "arxiv": "nipa ARXIV",
    "cora_edges": "edges cora --flips 5%",
    "arxiv_edges": "edges ARXIV --flips 1%",
    "fb15k": "rata fb15k --model transe --targets 100 --budget 50%",
}
LIMIT_SECONDS = 3600


class Job(NamedTuple):
    name: str
    seed: int


def measure(job: Job, dblp: Path | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        paths = {"DBLP": str(dblp), "ARXIV": f"{folder}/arxiv.npz"}
        if "ARXIV" in JOBS[job.name]:
            datasets.save(paths["ARXIV"], arxiv_sized(job.seed))
        words = [paths.get(word, word) for word in JOBS[job.name].split()]
        options = ["--seed", str(job.seed), "--out", f"{folder}/run"]
        _, about = spawn(["-m", "jaxpoison", "attack", *words, *options], folder, LIMIT_SECONDS)
        if {"error", "stopped"} & set(about):
            raise RuntimeError(f"{job.name} did not finish: {about}")
        report = json.loads(Path(folder, "run", "result.json").read_bytes())
    if "effects" in report:
        found = {
            name: report[part]["score"]["drop"]
            for name, part in (("score_drop", "effects"), ("random_score_drop", "random_effects"))
        }
    else:
        clean = report["clean_accuracy"]
        found = {
            "clean_accuracy": clean,
            "points_lost": 100 * (clean - report["poisoned_accuracy"]),
            "random_points_lost": 100 * (clean - report["random_accuracy"]),
            "steps_per_second": report["steps_per_second"],
        }
    found |= about | {"compile_seconds": report["compile_seconds"]}
    return {name: round(value, 3) for name, value in found.items()}


def main(
    out: Path, dblp: Path | None = None, jobs: tuple[str, ...] = tuple(JOBS), seed: int = 0
) -> None:
    """`dblp` has no public address in this form, so its job runs only if the file is given."""
    cells = Cells(out, Job)
    wanted = [Job(name, seed) for name in jobs if dblp or name != "dblp"]
    cells.fill(wanted, lambda job: measure(job, dblp))
    for job, values in cells.read().items():
        print(*job, json.dumps(values))


if __name__ == "__main__":
    tyro.cli(main)
