"""Seconds and peak memory to load edges and facts from text, with PyKEEN on the same files.

python benchmarks/loading.py

Each load runs in a Linux process of its own. Imports are timed apart, but count towards its memory.
Arrow loads pandas on first use where it is installed, so both sides import that beforehand.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import tyro

TIMED = """
import json, re, sys, time
started = time.perf_counter()
{setup}
imported = time.perf_counter()
path = sys.argv[1]
{load}
print(json.dumps([
    imported - started,
    time.perf_counter() - imported,
    int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 2**20,
]))
"""
OURS = {"setup": "import pandas; from jaxpoison.datasets import load", "load": "load(path)"}
# PyKEEN is not asked to split the facts, as ours does.
PYKEEN = {
    "setup": "from pykeen.triples import TriplesFactory",
    "load": "TriplesFactory.from_path(path)",
}


def names(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def write(path: Path, columns: dict, delimiter: str = ",") -> Path:
    options = pyarrow.csv.WriteOptions(
        include_header=delimiter == ",", delimiter=delimiter, quoting_style="none"
    )
    pyarrow.csv.write_csv(pa.table(columns), path, options)
    return path


def make(folder: Path, rows: int) -> tuple[Path, Path]:
    """A graph with 8 features, and facts in 500 relations; each has a node for every 10 rows."""
    rng, size = np.random.default_rng(rows), rows // 10
    skewed, even = (size * rng.random(rows) ** 2).astype(int), rng.integers(size, size=rows)
    ends = [names("entity_", each) for each in (skewed, even)]
    nodes = {"id": names("entity_", rng.permutation(size)), "label": names("c", even[:size] % 9)}
    write(folder / "nodes.csv", nodes | {f"x{i}": rng.normal(size=size).round(4) for i in range(8)})
    write(folder / "edges.csv", {"source": ends[0], "target": ends[1]})
    facts = {"h": ends[0], "r": names("relation_", rng.integers(500, size=rows)), "t": ends[1]}
    return folder, write(folder / "facts.tsv", facts, "\t")


def timed(code: dict[str, str], path: Path) -> dict[str, float]:
    command = [sys.executable, "-c", TIMED.format(**code), path]
    done = subprocess.run(command, capture_output=True, check=True)
    keys = ("import_seconds", "seconds", "peak_gib")
    return {key: round(value, 2) for key, value in zip(keys, json.loads(done.stdout), strict=True)}


def main(rows: tuple[int, ...] = (10**5, 10**6, 10**7), pykeen: bool = True) -> None:
    for count in rows:
        with tempfile.TemporaryDirectory() as folder:
            graph, facts = make(Path(folder), count)
            row = {"edges": timed(OURS, graph), "facts": timed(OURS, facts)}
            if pykeen:
                row["pykeen"] = timed(PYKEEN, facts)
            print(json.dumps({"rows": count, **row}), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
