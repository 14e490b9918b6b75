"""Where the named data sets are published, and fetching them against their digests."""

import dataclasses
import hashlib
import os
from pathlib import Path

import pooch

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.files import cache_folder

RETRIES = 2  # after a failed connection or a wrong checksum
_GITHUB = "https://raw.githubusercontent.com/"
_METATTACK = (
    f"{_GITHUB}danielzuegner/gnn-meta-attack/982d900d05f19f0bd061b8d4988310bd7baa5f91/data/"
)
_GRAPH2GAUSS = f"{_GITHUB}abojchevski/graph2gauss/240248289d38c22ba28ea8e56b7d6873e291499b/data/"
_OPENKE = f"{_GITHUB}thunlp/OpenKE/64c4ec8157abfc39112772e9825a349091da45f1/benchmarks/"
_CONVE = f"{_GITHUB}TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca/"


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


def _published(folder_url: str, **digests: str) -> dict[str, Source]:
    return {name: Source(folder_url, digest) for name, digest in digests.items()}


GRAPHS = _published(
    _METATTACK,
    cora_ml="ffbe4e64857dc6bf38f1877e4312559a064df84b59d0f32f938717de5d5af0fd",
    citeseer="36e9a5bbe84eaa0c3c6b226f8b27450bb79246a5df22c375b3bacddb856efa8e",
    cora="398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271",
    polblogs="cd0983c2b1caa3bbe2703a4e316f97bb1dccd33f98800d3d8e4bbe51cc86941b",
) | {"pubmed": Source(_GRAPH2GAUSS, git_blob="0735ab74ee845ee26da2db763294d42646058534")}
KG_ARCHIVES = _published(
    _CONVE,
    umls="26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd",
    kinship="a3cb9ca67213eb38133aebc12901195e283d844ebd59f1a6cbf2d4fa12ced4e6",
    nations="feb3e3e027103089934ea7dfb67d2048d8a43e65d6757a86f2e037acb66f640b",
)
KG_FOLDERS = {
    "wn18": _published(
        _OPENKE + "WN18/",
        entity="a0e127ef59529a4662dbf5f12b1278efbcab9d4636eb80e5828a75311ebbb427",
        relation="b0f326f55f4c4ca403e97e97c495e93627bea3fb8f08b9592afd31ef5bcf9752",
        train="1bcaff005ba0a5cdd9f9f9982812ac9a0750a84989b4335a50e4c93e13d158c0",
        valid="86cf1437161c5982b9a9ef26d5f8400161a700aa4b3350a6c347d508369a9cc6",
        test="ab06e417090ba904b98796d72fa72c3a5d00241639a849859b2b458074e16ba6",
    ),
    "fb15k": _published(
        _OPENKE + "FB15K/",
        entity="41c4cd91e81351d7e90a2e21a8ed69522b2296c57971ba6dab2677e8436e3285",
        relation="00d3bf88fe86537279117d499a3cbd492932f58f51fbb3abda8f3786b87e63b0",
        train="5db905046f3e598cf56e5adf579f02d0ad718ea5bf8dbad04c421da11545ac7a",
        valid="9c628f1e18240a183a2e93e9019721ddd0c8129e93bbdfafe905a737b0cbefb8",
        test="2a23d06e5f9b801154456c8a7d972a92f40185abc3311a420284f103b02f211b",
    ),
    "wn18rr": _published(
        _OPENKE + "WN18RR/",
        entity="f527c42d07034357ab44f358c645a5da539f62010931c9a06129c88b3b5f8b87",
        relation="72d6dc150ac943c07d1b4fd00fb1cf4baa9d5d3fea3064da5ab2a44497299988",
        train="5bc06b8ff99cc6792a4fb455371de3b2ea7d5564d4da8e8ea34cdc81d70fd013",
        valid="5cf2dc67befb085ff06677440845bac6f12b20238d2bd49eb5b158c30d718725",
        test="3a0017f54a2c375922e44433e4ffe65a88b633efaf7aa6cf570c02648c60c38d",
    ),
    "fb15k237": _published(
        _OPENKE + "FB15K237/",
        entity="e4546cfdcd0b9bd0151cc0f6ef2edee29eb2bb55a3d47e668194999c036fba0d",
        relation="fefd26d6cd5ff9d360efe5360c11bf112d019f42b3acf165a5c04aa2b66a42d9",
        train="5f44223a02b39b8e398e77a787feb4f06e9ffccf1ae87047bbf38fcc8cc08bd2",
        valid="7d21e778de4369d5348f5cff23a08dc847ab5fce4b5f07c80113297d2dc60a86",
        test="6027e649c1716ac9c1ef2f24672a416aa277aff3e14850ef915ac5a21df70417",
    ),
}
