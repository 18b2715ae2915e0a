import bz2
import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mlf.data.catalogue.entries import CATALOGUE, Entry, Source
from mlf.data.catalogue.fetch import fetch
from mlf.data.load import load_data
from mlf.errors import InputError

ROWS = b"0 1:1\n1 2:1\n0,1 1:1 2:1\n"
PACKED = bz2.compress(ROWS)
ARTICLES = {"cats.txt": b"training/1 tea\ntest/2 tea rice\n", "test/2": b"b", "training/1": b"a"}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.before_reply()
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"") + self.server.withheld))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A public source on loopback, and the data set toy that it publishes unpacked."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = {"/public/toy.svm": ROWS, "/mirror/toy/toy.svm.bz2": PACKED}
        server.withheld, server.before_reply = 0, lambda: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("MLF_MIRROR")

        def publish(**checks):
            url = f"{server.url}/public/toy.svm"
            source = Source("toy/toy.svm.bz2", sha256(PACKED), url, **checks)
            monkeypatch.setitem(CATALOGUE, "toy", Entry("", "", {"train": source, "test": source}))

        server.publish = publish
        publish(public_sha256=sha256(ROWS))
        yield server
        server.shutdown()


@pytest.mark.parametrize("mirror", [None, "url", "folder"])
def test_every_origin_gives_the_same_files_once(server, monkeypatch, tmp_path, mirror):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/toy.svm.bz2").write_bytes(PACKED)
    if mirror:
        del server.files["/public/toy.svm"]
        origin = f"{server.url}/mirror/" if mirror == "url" else str(tmp_path)
        monkeypatch.setenv("MLF_MIRROR", origin)
    assert (fetch("toy") / "toy-train.svm").read_bytes() == ROWS
    server.files.clear()
    assert len(load_data("toy:test")) == 3


@pytest.mark.parametrize(
    ("body", "withheld", "cause"),
    [(ROWS[:9], 9, "download failed"), (ROWS[:6], 0, "not the expected"), (None, 0, "HTTP 404")],
)
def test_a_bad_download_leaves_nothing(server, tmp_path, body, withheld, cause):
    server.files["/public/toy.svm"], server.withheld = body, withheld
    with pytest.raises(InputError, match=cause):
        fetch("toy")
    assert not list((tmp_path / "home").iterdir())


def test_an_unpinned_file_is_checked_by_its_rows(server, caplog):
    server.publish(rows=4)
    with pytest.raises(InputError, match="3 rows, not 4"):
        fetch("toy")
    server.publish(rows=3)
    fetch("toy")
    assert "unpinned" in caplog.text


def test_a_mirror_is_always_pinned(server, monkeypatch):
    server.publish(rows=3)
    server.files["/mirror/toy/toy.svm.bz2"] = bz2.compress(ROWS.replace(b"2:1", b"2:7"))
    monkeypatch.setenv("MLF_MIRROR", f"{server.url}/mirror")
    with pytest.raises(InputError, match="its SHA-256 is"):
        fetch("toy")


def test_an_archive_is_known_by_its_content(server, monkeypatch):
    digest = sha256("".join(f"{sha256(v)}  {k}\n" for k, v in ARTICLES.items()).encode())
    source = Source("", "", f"{server.url}/news.zip", content=digest)
    monkeypatch.setitem(CATALOGUE, "toy", Entry("", "", {"archive": source}, "reuters"))

    def serve(articles):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in reversed(articles.items()):
                archive.writestr(f"news/{name}", text)
        server.files["/news.zip"] = buffer.getvalue()

    serve({**ARTICLES, "test/2": b"changed"})
    with pytest.raises(InputError, match="not the expected file"):
        fetch("toy")
    serve(ARTICLES)
    test = load_data("toy:test")
    assert (test.texts, test.label_names) == (["b"], ("rice", "tea"))


def test_two_jobs_fetch_at_once(server, tmp_path):
    both = threading.Barrier(2, timeout=20)
    server.before_reply = both.wait
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fetch, ["toy", "toy"])
    assert [first] == [second] == list((tmp_path / "home").iterdir())
    assert (first / "toy-test.svm").read_bytes() == ROWS


def test_the_catalogue_agrees_with_the_mirror(datasets):
    listed = (datasets / "SHA256SUMS").read_text().splitlines()
    files = [file for entry in CATALOGUE.values() for file in entry.files.values() if file.sha256]
    unused = ("bibtex-xc", "goemotions/labels.txt", "tib-sid")
    unused += ("arxiv/", "cooking/", "echr/", "valueeval/", "taxonomies/")
    assert {f"{file.sha256}  {file.mirror}" for file in files} == {
        line for line in listed if not any(name in line for name in unused)
    }


@pytest.mark.parametrize(
    ("name", "rows", "n_labels"),
    [
        ("goemotions", [43410, 5426, 5427], 28),
        ("nlupp-banking", [1039, 1032], 48),
        ("brighter-chn", [2642, 200, 2642], 6),
        ("brighter-deu", [2603, 200, 2604], 6),
        ("hoc", [1108, 157, 315], 10),
    ],
)
def test_the_text_sets_have_their_published_sizes(datasets, caplog, name, rows, n_labels):
    splits = [load_data(f"{name}:{split}") for split in CATALOGUE[name].splits]
    assert [len(split.texts) for split in splits] == rows
    assert len({label for split in splits for label in split.label_names}) == n_labels
    assert splits[0].values.shape[1] == 0 and not caplog.text


def test_a_set_without_any_checksum_is_checked_by_its_rows_in_a_mirror_too(server, monkeypatch):
    source = Source("toy/toy.svm.bz2", rows=3)
    monkeypatch.setitem(CATALOGUE, "toy", Entry("", "", {"train": source}, splits=["train"]))
    with pytest.raises(InputError, match="no public source"):
        fetch("toy")
    monkeypatch.setenv("MLF_MIRROR", f"{server.url}/mirror")
    assert len(load_data("toy:train")) == 3
