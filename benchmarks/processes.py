"""A fresh Python process on Linux, with its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

# A benchmark's own process only looks at the device, and must leave its memory to the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def spawn(arguments: list[str], cache: str, limit: float) -> tuple[str, dict[str, Any]]:
    """What it printed; and its seconds, peak memory and any way in which it failed."""
    settings = os.environ | {"JAXPOISON_CACHE": cache}
    settings.pop("JAX_COMPILATION_CACHE_DIR", None)
    paths = [str(Path(__file__).parent), settings.get("PYTHONPATH")]
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        command, started = [sys.executable, *arguments], time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=errors, env=settings)
        (timer := threading.Timer(limit, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        about = {"seconds": time.perf_counter() - started, "peak_gib": usage.ru_maxrss / 2**20}
        out.seek(0), errors.seek(0)
        if about["seconds"] > limit:
            about["stopped"] = time.time()
        elif status:
            about["error"] = (errors.read().strip() or "killed").splitlines()[-1]
        return out.read(), about
