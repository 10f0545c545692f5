import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from time import time
from types import SimpleNamespace

import pytest

from agebias._base.errors import InputError
from agebias.dataset._images import download as _download
from agebias.dataset._images.download import PictureFile, fetch
from agebias.dataset._rows import Study

CONTENT = b"a picture"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path.startswith("/stall"):
            self.server.over.wait()
            return
        statuses = self.server.statuses.get(self.path)
        self.send_response(statuses.pop(0) if statuses else 200)
        if after := self.path.partition("?after=")[2]:
            self.send_header("Retry-After", after)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def waited(monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waits.append, time=time))
    return waits


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("AGEBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.statuses, server.over = [], {}, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.over.set()
        server.shutdown()


def one(url, sha256=SHA256, mirror=None):
    return fetch([(url, sha256)], Path(), mirror)[url, sha256]


def test_a_file_is_downloaded_once_and_again_only_if_the_cache_is_corrupt(server, tmp_path):
    path = one(f"{server.url}/a.jpg")
    assert path.is_relative_to(tmp_path / "cache")
    assert one(f"{server.url}/a.jpg") == path and len(server.asked) == 1
    path.write_bytes(b"a pic")
    assert one(f"{server.url}/a.jpg").read_bytes() == CONTENT and len(server.asked) == 2


def test_a_changed_or_vanished_file_is_a_fault_and_not_an_outage(server, tmp_path):
    server.statuses["/gone"] = [404]
    changed, gone = one(f"{server.url}/a.jpg", "0" * 64), one(f"{server.url}/gone")
    assert type(changed) is type(gone) is InputError
    assert "wrong checksum" in str(changed) and "missing" in str(gone)
    assert not list(tmp_path.glob("cache/portraits/*"))


def test_a_passing_error_is_retried_and_a_lasting_one_is_an_outage(server):
    server.statuses = {"/down": [503] * 9, "/flaky": [503]}
    with pytest.raises(InputError, match=r"HTTP 503.*AGEBIAS_MIRROR"):
        one(f"{server.url}/down")
    assert one(f"{server.url}/flaky").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("after", "statuses", "waits"),
    [
        ("30", [429] * 4, [30] * 4),
        ("", [429] * 4, [2, 4, 8]),
    ],
)
def test_a_rate_limit_is_waited_out(server, waited, after, statuses, waits):
    server.statuses[f"/a?after={after}"] = list(statuses)
    assert one(f"{server.url}/a?after={after}").read_bytes() == CONTENT
    assert waited == waits


@pytest.mark.parametrize(("after", "waits"), [("1", [1] * 5), ("3600", [60] * 5)])
def test_a_rate_limit_is_not_waited_for_without_end(server, waited, after, waits):
    server.statuses[f"/a?after={after}"] = [429] * 20
    with pytest.raises(InputError, match=r"HTTP 429.*Try later"):
        one(f"{server.url}/a?after={after}")
    assert waited == waits


def test_what_github_refuses_is_asked_of_jsdelivr_before_any_wait(server, waited, monkeypatch):
    monkeypatch.setattr(_download, "GITHUB", f"{server.url}/raw/")
    monkeypatch.setattr(_download, "JSDELIVR", f"{server.url}/gh/")
    asked = ["/raw/owner/repo/c0ffee/a%20b/1.jpg", "/gh/owner/repo@c0ffee/a%20b/1.jpg"]
    server.statuses[asked[0]] = [429] * 9
    path = one(server.url + asked[0])
    assert (path.read_bytes(), server.asked, waited) == (CONTENT, asked, [])
    path.unlink()
    server.statuses = {asked[0]: [429] * 3, asked[1]: [403]}
    assert one(server.url + asked[0]).read_bytes() == CONTENT


def test_a_study_downloads_when_a_picture_is_read_and_says_how_much(server, monkeypatch, capsys):
    monkeypatch.setattr(_download, "shipped_facts", lambda: {"bytes": {SHA256[:16]: 2_500_000}})
    study = Study("", (), {"a": PictureFile(f"{server.url}/a.jpg", SHA256)}).showing({})
    assert (study.checksum("a"), study.at_hand("a"), server.asked) == (SHA256, False, [])
    assert study.portraits["a"] == CONTENT and study.at_hand("a")
    assert "Downloading 1 picture files (2.5 MB)" in capsys.readouterr().err


def test_a_refused_connection_is_an_outage(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no connection"):
            one(f"http://127.0.0.1:{deaf.getsockname()[1]}/a.jpg")


def test_a_silent_network_costs_one_round_of_timeouts(server, monkeypatch):
    monkeypatch.setattr(_download, "TIMEOUT", (0.5, 0.5))
    with pytest.raises(InputError):
        fetch([(f"{server.url}/stall{n}", f"{n:064}") for n in range(80)], Path())
    assert 1 < len(server.asked) <= _download.AT_ONCE


def test_a_mirror_replaces_the_network_and_is_checked_too(server, tmp_path, monkeypatch):
    (tmp_path / "mirror/x").mkdir(parents=True)
    (tmp_path / "mirror/x/a b.jpg").write_bytes(CONTENT)
    monkeypatch.setenv("AGEBIAS_MIRROR", str(tmp_path / "mirror"))
    assert one(f"{server.url}/x/a%20b.jpg?raw=1") == tmp_path / "mirror/x/a b.jpg"
    assert "wrong checksum" in str(one(f"{server.url}/x/a%20b.jpg", "0" * 64))
    assert "is missing" in str(one(f"{server.url}/x/other.jpg"))
    assert one(f"{server.url}/a%20b.jpg", mirror=tmp_path / "mirror/x").read_bytes() == CONTENT
    assert not server.asked
    monkeypatch.setenv("AGEBIAS_MIRROR", "")
    assert one(f"{server.url}/x/other.jpg").read_bytes() == CONTENT


@pytest.mark.parametrize("path", ["../outside.jpg", "%2e%2e%2foutside.jpg", "/{}/outside.jpg"])
def test_an_address_never_leads_out_of_the_mirror(server, tmp_path, path):
    (tmp_path / "outside.jpg").write_bytes(CONTENT)
    (tmp_path / "mirror").mkdir()
    found = one(f"{server.url}/{path.format(tmp_path)}", mirror=tmp_path / "mirror")
    assert isinstance(found, InputError)


def test_a_wrong_mirror_or_cache_is_one_mistake_and_not_an_outage(server, tmp_path, monkeypatch):
    wanted = [(f"{server.url}/{n}", SHA256) for n in range(3)]
    with pytest.raises(InputError, match="is no folder") as mirror:
        fetch(wanted, Path(), tmp_path / "nowhere")
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="Set AGEBIAS_CACHE") as cache:
        fetch(wanted, Path())
    assert mirror.type is cache.type is InputError
