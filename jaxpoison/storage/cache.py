"""Where downloads and compiled programs are kept. It can be deleted at any time."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("JAXPOISON_CACHE") or platformdirs.user_cache_dir("jaxpoison"))
