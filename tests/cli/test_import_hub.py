"""`wdsl import` of a hub name, from a hub that the test serves itself."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.models import LLAMA, llama_tensors, write_checkpoint
from wdsl.importers.models.hub import name_in


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers["Range"]))
        _, _, model, *_, name = self.path.split("/")
        path = self.server.folder / name
        if model != "small":
            code = "GatedRepo" if model == "gated" else "RepoNotFound"
            return self.answer(403 if model == "gated" else 404, b"", {"X-Error-Code": code})
        if not path.is_file():
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
        content = path.read_bytes()
        headers = {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": "a" * 40}
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            return self.answer(206, content[int(asked[1]) : int(asked[2]) + 1], headers)
        return self.answer(200, content, headers)

    do_HEAD = do_GET

    def answer(self, status, content, headers):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(wdsl, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.folder = [], write_checkpoint(tmp_path / "served", llama_tensors(), LLAMA)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        wdsl.environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_TOKEN": "",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        yield server
        server.shutdown()


def test_only_the_headers_are_fetched_and_cached_weights_are_used(wdsl, hub, tmp_path):
    fetched = wdsl("import", "someone/small")
    assert "case down_proj" in fetched.stdout
    assert "safetensors file on the hub" in fetched.stderr
    assert all(asked for method, path, asked in hub.requests if method == "GET" and "safetensors" in path)
    (snapshot,) = tmp_path.glob("cache/*/snapshots/*")
    write_checkpoint(snapshot, llama_tensors(), LLAMA)
    wdsl.environment["HF_HUB_OFFLINE"] = "1"
    assert "on the hub" not in wdsl("import", "someone/small").stderr


@pytest.mark.parametrize(
    ("model", "message"), [("gated", "is gated"), ("absent", "no such model on the hub")]
)
def test_a_model_that_the_hub_does_not_give(wdsl, hub, model, message):
    assert message in " ".join(wdsl("import", f"someone/{model}", status=2).stderr.split())


def test_offline_mode_asks_nothing_of_the_hub(wdsl, hub):
    wdsl.environment["HF_HUB_OFFLINE"] = "1"
    assert "cannot be reached" in " ".join(wdsl("import", "someone/small", status=2).stderr.split())
    assert not hub.requests


def test_local_files_ask_nothing_of_the_hub(wdsl, hub):
    assert "case down_proj" in wdsl("import", hub.folder).stdout
    assert "No such file" in wdsl("import", "someone/small.gguf", status=2).stderr
    assert not hub.requests


@pytest.mark.heavy  # The hub's client tries again for 23 seconds.
def test_a_hub_that_is_down(wdsl, hub):
    hub.shutdown()
    hub.server_close()
    assert "cannot be reached" in " ".join(wdsl("import", "someone/small", status=2).stderr.split())


def test_a_path_is_never_taken_for_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for path in (
        "models/lama",
        "./a/b",
        "../b",
        "~/b",
        "/a/b",
        "a/b/c",
        "a/b/",
        "a/b.gguf",
        "a/perf.LOG",
        "gpt2",
        "a\\b",
    ):
        assert name_in(path) is None, path
    assert name_in("meta/Llama-3.1-8B") == "meta/Llama-3.1-8B"
    assert name_in("hf://models/llama") == "models/llama"
