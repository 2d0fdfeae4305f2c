"""Downloads, through the Hub's own client, from a stand-in for the Hub on this machine."""

import errno
import hashlib
import http.server
import socket
import threading

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from jaxcap import InputError
from jaxcap.base.weights import PINNED, find_config, find_weights

COMMIT = "c" * 40
FILES = {
    "model.safetensors": safetensors.numpy.save({"layer.weight": np.ones(750_000, np.float32)}),
    "config.json": b'{"model_type": "toy"}',
    "tokenizer.json": b"{}",
}
REFUSALS = {
    "example/gated": (401, "GatedRepo"),
    "example/busy": (429, ""),
    "example/misspelt": (401, "RepoNotFound"),
    "example/pickled": (404, "EntryNotFound"),
    "example/rewritten": (404, "RevisionNotFound"),
}


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        name, _, rest = self.path[1:].partition("/resolve/")
        content = FILES.get(rest.partition("/")[2], b"")
        status, code = REFUSALS.get(name, (200, "") if content else (404, "EntryNotFound"))
        content = content if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def point_at(monkeypatch, port):
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def requests(monkeypatch, tmp_path):
    """The paths that the stand-in has been asked for."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        point_at(monkeypatch, server.server_port)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no token"))
        for switch in ("IMPLICIT_TOKEN", "TELEMETRY", "XET"):
            monkeypatch.setattr(constants, f"HF_HUB_DISABLE_{switch}", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server.requests
        server.shutdown()


def refusal(name):
    with pytest.raises(InputError, match=r"or name a folder that holds") as caught:
        find_weights(name, before_download=lambda _: None)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("example/gated", "example/gated is gated"),
        ("example/busy", "limiting your requests"),
        ("example/misspelt", "no public model example/misspelt"),
        ("example/pickled", "example/pickled has no model.safetensors"),
        ("example/rewritten", "no longer has the revision"),
    ],
)
def test_each_refusal_has_its_own_message_and_comes_at_once(requests, name, message):
    assert message in refusal(name)
    assert len(requests) == 1


def test_a_name_that_the_hub_cannot_have_is_a_wrong_name(requests):
    assert "no public model example/a--b" in refusal("example/a--b")


def test_offline_mode_is_named_and_asks_nobody(requests, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in refusal("example/net")
    assert not requests


def test_no_connection_is_named(requests, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(monkeypatch, deaf.getsockname()[1])
        assert "Check the connection" in refusal("example/net")
        with pytest.raises(InputError, match="Check the connection"):
            find_config("example/net")


def test_a_full_disk_is_not_blamed_on_the_connection(requests, monkeypatch):
    def fill(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fill)
    assert "(No space left on device). Set HF_HUB_CACHE" in refusal("example/net")


def test_a_missing_file_is_named_on_the_hub_and_in_a_folder(requests, tmp_path):
    with pytest.raises(InputError, match=r"example/net has no merges\.txt"):
        find_weights("example/net").file("merges.txt")
    with pytest.raises(InputError, match=r"model\.safetensors does not exist"):
        find_weights(str(tmp_path))


def test_only_the_first_download_says_its_size(requests, log):
    for _ in range(2):
        weights = find_weights("example/net")
    (message,) = (record.message for record in log.records if record.name.startswith("jaxcap"))
    assert message.startswith("Downloading example/net (3 MB) into")
    assert (weights.revision, list(weights.read("layer."))) == (COMMIT, ["weight"])


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("offline", [False, True])
def test_a_model_fetched_once_needs_the_hub_no_more(requests, monkeypatch, pinned, offline):
    if pinned:
        monkeypatch.setitem(PINNED, "example/net", COMMIT)
    find_weights("example/net")
    assert requests[0] == f"/example/net/resolve/{COMMIT if pinned else 'main'}/model.safetensors"
    requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    for revision in (None, COMMIT):
        weights = find_weights("example/net", revision)
        assert weights.config == find_config("example/net") == {"model_type": "toy"}
        assert weights.file("tokenizer.json").read_text() == "{}"
    assert not requests


def test_a_refused_config_spares_the_download(requests, tmp_path, log):
    def refuse(config):
        raise InputError(config["model_type"])

    with pytest.raises(InputError, match="toy"):
        find_weights("example/net", before_download=refuse)
    assert not list(tmp_path.rglob("model.safetensors"))
    assert "Downloading example/net" not in log.text
