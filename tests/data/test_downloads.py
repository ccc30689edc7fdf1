import hashlib
import http.server
import json
import threading

import pytest

from pin_jax.data.corpus import load_corpus
from pin_jax.data.sources.catalogue import RELEASES, Release
from pin_jax.data.sources.downloads import list_digest, matches
from pin_jax.errors import UserError
from tests.data import samples

CONTENT = json.dumps([samples.simulated()]).encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback mirror of a corpus named `tiny`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    checksums = dict.fromkeys(("train/a.json", "dev/a.json"), hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(RELEASES, "tiny", Release("someone/tiny", checksums))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = [], 200, CONTENT
        monkeypatch.setenv("PIN_JAX_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PIN_JAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_corpus_is_downloaded_once(server, tmp_path):
    assert list(load_corpus("tiny").splits) == list(load_corpus("tiny").splits) == ["train", "dev"]
    assert server.requests == ["/someone/tiny/train/a.json", "/someone/tiny/dev/a.json"]
    (tmp_path / "cache/downloads/tiny/dev/a.json").write_text("[]")
    assert list(load_corpus("tiny").splits) == ["train", "dev"]


@pytest.mark.parametrize(
    ("status", "content", "cause"),
    [(404, CONTENT, "404"), (200, CONTENT.upper(), "checksum"), (200, CONTENT[:9], "IncompleteRead")],
    ids=["missing", "altered", "cut"],
)
def test_a_failure_says_how_to_supply_the_file(server, tmp_path, status, content, cause):
    server.status, server.content = status, content
    with pytest.raises(UserError, match=rf"{cause}.*\n.*by hand.*downloads/tiny/train/a\.json"):
        load_corpus("tiny")
    assert not (tmp_path / "cache").exists()
    for split in ("train", "dev"):
        (tmp_path / "cache/downloads/tiny" / split).mkdir(parents=True)
        (tmp_path / "cache/downloads/tiny" / split / "a.json").write_bytes(CONTENT)
    assert list(load_corpus("tiny").splits) == ["train", "dev"]


def test_one_digest_can_stand_for_many_files(server, tmp_path, monkeypatch):
    blob = hashlib.sha1(b"blob %d\0%b" % (len(CONTENT), CONTENT)).hexdigest()
    digest = hashlib.sha256(f"{blob} train/a.json\n".encode()).hexdigest()
    monkeypatch.setitem(RELEASES, "tiny", Release("someone/tiny", {"train/a.json": ""}, digest))
    assert list(load_corpus("tiny").splits) == ["train"]
    (tmp_path / "cache/downloads/tiny/train/a.json").write_bytes(CONTENT + b" ")
    with pytest.raises(UserError, match="do not match tiny's checksum"):
        load_corpus("tiny")


def test_the_schema_guided_corpus_has_the_published_files(shared):
    blobs = {
        path: blob for blob, path in map(str.split, (shared / "design/sgd.blobs").read_text().splitlines())
    }
    assert (set(RELEASES["sgd"].checksums), RELEASES["sgd"].digest) == (set(blobs), list_digest(blobs))


def test_checksums_match_the_real_files(shared):
    for name, folder in {"woz-2.0": "woz-2.0", "sim-m": "sim-m", "dstc2": ""}.items():
        for file, checksum in RELEASES[name].checksums.items():
            content = (shared / "data" / folder / file).read_bytes()
            assert matches(content, checksum)
            assert not matches(content[1:], checksum)
