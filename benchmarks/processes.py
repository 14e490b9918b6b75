"""A fresh Python process on Linux, with its time and peak memory."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

# A benchmark's own process only looks at the device, and must leave its memory to the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def spawn(arguments: list[str], cache: str | None, limit: float) -> tuple[str, dict[str, Any]]:
    """What it printed; and its seconds, peak memory and any way in which it failed."""
    settings = (
        os.environ | {"PYTHONUNBUFFERED": "1"} | ({"JAXPOISON_CACHE": cache} if cache else {})
    )
    settings.pop("JAX_COMPILATION_CACHE_DIR", None)
    paths = [str(Path(__file__).parent), settings.get("PYTHONPATH")]
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        command, started = [sys.executable, *arguments], time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=errors, env=settings)
        peak = 0.0
        # Watched from here: the peak that Linux reports at the exit counts this process's too.
        while process.poll() is None:
            peak = max(peak, _peak_gib(process.pid))
            if time.perf_counter() - started > limit:
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    each.kill()
                process.wait()
            time.sleep(0.02)
        about = {"seconds": time.perf_counter() - started, "peak_gib": peak}
        out.seek(0), errors.seek(0)
        if about["seconds"] > limit:
            about["stopped"] = time.time()
        elif process.returncode:
            about["error"] = (
                errors.read().strip() or f"exit status {process.returncode}"
            ).splitlines()[-1]
        return out.read(), about


def _peak_gib(process: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 2**20 if found else 0.0
