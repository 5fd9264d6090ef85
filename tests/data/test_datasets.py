import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import platformdirs
import pytest

import modsel as ms
from modsel.data import datasets

CONTENT = b"island,species\nA,1\n"


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server that stands in for the publisher of islands, and an empty cache."""
    state = SimpleNamespace(body=CONTENT, status=200, requests=0, cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.body)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/islands.csv"
    source = datasets.Download(url, hashlib.sha256(CONTENT).hexdigest(), ",")
    monkeypatch.setattr(datasets, "DOWNLOADS", {"islands": source})
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: state.cache)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MODSEL_DATA", raising=False)
    monkeypatch.delenv("MODSEL_OFFLINE", raising=False)
    yield state
    server.shutdown()
    server.server_close()


def test_embedded_sets_have_the_shape_that_they_have_in_r():
    hills, msleep = ms.dataset("hills"), ms.dataset("msleep")
    assert hills.shape == (35, 3)
    assert ms.dataset("hills", labels=True).row(17) == ("Knock Hill", 3.0, 350, 78.65)
    assert msleep.shape == (83, 11)
    assert msleep["brainwt"].count() == 56


@pytest.mark.parametrize(("name", "shape"), [("islands", (42, 7)), ("water", (43, 8))])
def test_published_files_pass_their_hashes(shared, monkeypatch, name, shape):
    monkeypatch.setenv("MODSEL_DATA", str(shared / "data"))
    monkeypatch.setenv("MODSEL_OFFLINE", "1")
    assert ms.dataset(name).shape == shape


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ms.ModselError, match="Did you mean `hills`"):
        ms.dataset("hils")


def test_downloads_once_and_again_if_the_cache_is_damaged(publisher):
    assert ms.dataset("islands").rows() == ms.dataset("islands").rows() == [("A", 1)]
    assert publisher.requests == 1
    (publisher.cache / "data" / "islands.csv").write_text("island,species\nA,2\n")
    assert ms.dataset("islands").rows() == [("A", 1)]
    assert publisher.requests == 2


@pytest.mark.parametrize(("status", "cause"), [(200, "SHA-256 differs"), (404, "HTTPError")])
def test_a_bad_download_is_refused_and_not_kept(publisher, status, cause):
    publisher.body, publisher.status = b"other", status
    with pytest.raises(ms.ModselError, match=cause):
        ms.dataset("islands")
    assert not list(publisher.cache.glob("data/*"))


def test_offline_asks_nobody(publisher, monkeypatch):
    with pytest.raises(ms.ModselError, match="not on this machine"):
        ms.dataset("islands", download=False)
    monkeypatch.setenv("MODSEL_OFFLINE", "1")
    with pytest.raises(ms.ModselError, match="MODSEL_OFFLINE"):
        ms.dataset("islands")
    assert publisher.requests == 0


def test_the_users_folder_comes_first_and_is_checked(publisher, monkeypatch, tmp_path):
    monkeypatch.setenv("MODSEL_DATA", str(tmp_path))
    (tmp_path / "islands.csv").write_bytes(CONTENT)
    assert ms.dataset("islands").rows() == [("A", 1)]
    (tmp_path / "islands.csv").write_bytes(b"edited")
    with pytest.raises(ms.ModselError, match="not the published"):
        ms.dataset("islands")
    assert publisher.requests == 0
