"""Public files, checked against their digests."""

import dataclasses
import hashlib
import os
from pathlib import Path

import pooch

from jaxpoison.errors import InputError, require
from jaxpoison.storage.cache import cache_folder

RETRIES = 2  # after a failed connection or a wrong checksum


@dataclasses.dataclass(frozen=True)
class Source:
    """The folder where a file is published, and its SHA-256 or, failing that, its git blob id."""

    folder_url: str
    sha256: str | None = None
    git_blob: str | None = None

    def matches(self, path: Path) -> bool:
        content = path.read_bytes()
        if self.sha256:
            return hashlib.sha256(content).hexdigest() == self.sha256
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.git_blob


def locate(filename: str, source: Source) -> Path:
    """The checked file: from `JAXPOISON_DATA`, else from the cache, else downloaded into it."""
    name = Path(filename).name
    url = source.folder_url + name
    folder = os.environ.get("JAXPOISON_DATA")
    if folder and (local := Path(folder).expanduser() / filename).is_file():
        require(
            source.matches(local),
            f"{local} fails its checksum. Replace it with {url}, or give its path to use it as is",
        )
        return local
    cached = cache_folder() / filename
    if cached.is_file() and source.matches(cached):
        return cached

    def download_checked(url: str, partial: str, _: object) -> None:
        pooch.HTTPDownloader()(url, partial, None)
        if not source.matches(Path(partial)):
            raise ValueError("the download fails its checksum")

    try:
        cached.unlink(missing_ok=True)
        # pooch moves the file into place only once the downloader has returned.
        pooch.create(
            cached.parent, "", registry={name: None}, urls={name: url}, retry_if_failed=RETRIES
        ).fetch(name, downloader=download_checked)
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not download {filename}. Fetch {url} and save it as {cached}, or put it in "
            f"a folder and name that folder in JAXPOISON_DATA. Cause: {error}"
        ) from error
    return cached
