"""Named data sets and users' own files."""

import dataclasses
import hashlib
import os
from pathlib import Path

import pooch

from jaxpoison.errors import InputError, require
from jaxpoison.graph.data import Graph
from jaxpoison.graph.synthetic import synthetic
from jaxpoison.io import npz

__all__ = ["NAMES", "load", "synthetic"]

_GITHUB = "https://raw.githubusercontent.com/"
_METATTACK = _GITHUB + "danielzuegner/gnn-meta-attack/982d900d05f19f0bd061b8d4988310bd7baa5f91/"
_GRAPH2GAUSS = _GITHUB + "abojchevski/graph2gauss/240248289d38c22ba28ea8e56b7d6873e291499b/"


@dataclasses.dataclass(frozen=True)
class Source:
    """Where a file is published, and its SHA-256 or, where only that is known, its git blob id."""

    repository: str
    sha256: str | None = None
    git_blob: str | None = None

    def matches(self, path: Path) -> bool:
        content = path.read_bytes()
        if self.sha256:
            return hashlib.sha256(content).hexdigest() == self.sha256
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.git_blob


SOURCES = {
    "cora_ml": Source(
        _METATTACK, "ffbe4e64857dc6bf38f1877e4312559a064df84b59d0f32f938717de5d5af0fd"
    ),
    "citeseer": Source(
        _METATTACK, "36e9a5bbe84eaa0c3c6b226f8b27450bb79246a5df22c375b3bacddb856efa8e"
    ),
    "cora": Source(_METATTACK, "398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271"),
    "polblogs": Source(
        _METATTACK, "cd0983c2b1caa3bbe2703a4e316f97bb1dccd33f98800d3d8e4bbe51cc86941b"
    ),
    "pubmed": Source(_GRAPH2GAUSS, git_blob="0735ab74ee845ee26da2db763294d42646058534"),
}
NAMES = ("synthetic", *SOURCES)


def load(data: str | os.PathLike[str], seed: int = 0) -> Graph:
    """A data set by name, or the graph in an `.npz` file.

    A named data set gets the paper's preparation: its largest component and a 10/10/80 split
    drawn with `seed`. A file keeps all its nodes, and whichever parts of a split it holds.
    """
    require(seed >= 0, f"seed must not be negative, but is {seed}")
    name = data.lower().replace("-", "_") if isinstance(data, str) else None
    if name == "synthetic":
        return synthetic(seed)
    if name in SOURCES:
        return npz.read(_locate(f"{name}.npz", SOURCES[name]), seed, largest_component=True)
    path = Path(data).expanduser()
    require(path.is_file(), f"{data} is neither a file nor a data set ({', '.join(NAMES)})")
    return npz.read(path, seed)


def _locate(filename: str, source: Source) -> Path:
    """The checked file: from `JAXPOISON_DATA`, else from the cache, else downloaded into it."""
    url = f"{source.repository}data/{filename}"
    folder = os.environ.get("JAXPOISON_DATA")
    if folder and (local := Path(folder).expanduser() / filename).is_file():
        require(
            source.matches(local),
            f"{local} fails its checksum. Replace it with {url}, or give its path to use it as is",
        )
        return local
    cached = Path(os.environ.get("JAXPOISON_CACHE") or pooch.os_cache("jaxpoison")) / filename
    if cached.is_file() and source.matches(cached):
        return cached

    def download_checked(url: str, partial: str, _: object) -> None:
        pooch.HTTPDownloader()(url, partial, None)
        if not source.matches(Path(partial)):
            raise OSError("the download fails its checksum")

    try:
        cached.unlink(missing_ok=True)
        # pooch moves the file into place only once the downloader has returned.
        pooch.create(cached.parent, "", registry={filename: None}, urls={filename: url}).fetch(
            filename, downloader=download_checked
        )
    except OSError as error:
        raise InputError(
            f"could not download {filename}. Fetch {url} and save it as {cached}, or put it in "
            f"a folder and name that folder in JAXPOISON_DATA. Cause: {error}"
        ) from error
    return cached
