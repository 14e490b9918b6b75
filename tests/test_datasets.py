import functools
import hashlib
import http.server
import threading
import time

import pytest

from jaxpoison import InputError, datasets
from jaxpoison.io.catalogue import Source
from jaxpoison.io.graph import npz


@pytest.fixture
def published(graph, tmp_path, monkeypatch):
    """The data set "toy", served on loopback."""
    path = tmp_path / "site" / "data" / "toy.npz"
    path.parent.mkdir(parents=True)
    npz.write(graph, path)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        source = Source(f"http://127.0.0.1:{server.server_port}/data/", digest)
        monkeypatch.setitem(datasets.GRAPHS, "toy", source)
        monkeypatch.setattr(datasets, "NAMES", ("toy",))
        monkeypatch.setattr(time, "sleep", lambda _: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path, server
        server.shutdown()


def test_it_downloads_once(published):
    first = datasets.load("toy")
    published[0].unlink()
    assert datasets.load("toy").num_edges == first.num_edges


def test_a_failed_download_is_tried_again(published, monkeypatch):
    content = published[0].read_bytes()
    published[0].unlink()
    monkeypatch.setattr(time, "sleep", lambda _: published[0].write_bytes(content))
    assert datasets.load("toy").num_nodes == 300


def test_your_own_file_or_folder_is_never_replaced(graph, kg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts = "".join("\t".join(fact) + "\n" for fact in kg.names(kg.train))
    for name in ("kinship", "umls/triples.tsv", "cora/cora.cites", "citeseer/unfinished-0/step"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(facts)
    assert datasets.load("kinship").relations == datasets.load("umls").relations == kg.relations
    with pytest.raises(InputError, match=r"cora holds neither.*For the public cora"):
        datasets.load("cora")
    assert datasets.name_of("citeseer") == "citeseer"


def test_a_damaged_cache_is_fetched_again(published, tmp_path):
    datasets.load("toy")
    (tmp_path / "cache" / "toy.npz").write_bytes(b"half")
    datasets.load("toy")
    assert (tmp_path / "cache" / "toy.npz").read_bytes() == published[0].read_bytes()


def test_a_wrong_download_leaves_nothing(published, tmp_path):
    published[0].write_bytes(b"a login page")
    with pytest.raises(InputError, match="fails its checksum"):
        datasets.load("toy")
    assert not list((tmp_path / "cache").iterdir())


def test_without_a_network_the_error_says_which_file_goes_where(published, tmp_path):
    published[1].shutdown()
    published[1].server_close()
    with pytest.raises(InputError, match=r"Fetch http\S+toy\.npz.*JAXPOISON_DATA") as error:
        datasets.load("toy")
    assert str(tmp_path / "cache" / "toy.npz") in str(error.value)


def test_the_data_folder_comes_first_and_is_checked(published, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXPOISON_DATA", str(published[0].parent))
    datasets.load("toy")
    assert not (tmp_path / "cache").exists()
    published[0].write_bytes(b"something else")
    with pytest.raises(InputError, match="fails its checksum"):
        datasets.load("toy")


def test_git_blob_ids(tmp_path):
    (tmp_path / "file").write_bytes(b"hello\n")
    source = Source("", git_blob="ce013625030ba8dba906f756967f9e9ca394464a")
    assert source.matches(tmp_path / "file")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(
        InputError, match=r"coral is neither a file, a folder nor a data set .*cora_ml"
    ):
        datasets.load("coral")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("cora_ml", (2810, 7981, 2879, 7)),
        ("citeseer", (2110, 3668, 3703, 6)),
        ("cora", (2485, 5069, 1433, 7)),
        ("polblogs", (1222, 16714, 1222, 2)),
    ],
)
def test_the_papers_preparation(real_data, name, shape):
    graph = datasets.load(name)
    assert (graph.num_nodes, graph.num_edges, graph.features.shape[1], len(graph.classes)) == shape
    assert len(graph.idx_train) == len(graph.idx_val) == round(shape[0] / 10)
    assert len(graph.idx_test) == shape[0] - 2 * len(graph.idx_train)
