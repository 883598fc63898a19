"""Downloads, against a small hub on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download

from visprog import BackendError
from visprog.registry import Registry
from visprog_modules.backends.lazy import HUB
from visprog_modules.backends.loading import hub

COMMIT = "a" * 40
FILES = {
    "config.json": b"{}",
    "model.safetensors": b"w" * 2_000_000,
    "pytorch_model.bin": b"x",
    "README.md": b"x",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.asked.append(self.path)
        status, code = self.server.faults.get(name if name in FILES else "listing", (200, ""))
        if status is None:
            return
        commit = COMMIT if COMMIT in self.path else self.server.newest
        tree = [{"type": "file", "path": n, "size": len(b), "oid": "0" * 40} for n, b in FILES.items()]
        body = (
            FILES.get(name)
            or json.dumps(tree if "/tree/" in self.path else {"id": "a/b", "sha": commit}).encode()
        )
        self.send_response(status)
        headers = {"ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": commit, "X-Error-Code": code}
        for header, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.newest = [], {}, COMMIT
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # the hub's client waits between its tries
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_in_one_format_with_its_size_shown(server, capsys):
    assert hub.local_folder("a/b") is None and hub.size_on_disk("a/b") is None and not server.asked
    assert hub.to_download("a/b") == 2_000_002 and hub.local_folder("a/b") is None
    folder = hub.fetch("a/b")
    assert hub.to_download("a/b") == 0
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.safetensors"]
    out, err = capsys.readouterr()
    assert not out and "Downloading a/b (2 MB)" in err and "%|" in err
    server.asked.clear()
    assert hub.fetch("a/b") == folder and hub.size_on_disk("a/b") == 2_000_002 and not server.asked


def test_an_interrupted_download_is_finished_by_the_next_run(server):
    server.faults["model.safetensors"] = 403, ""
    with pytest.raises(BackendError, match="HTTP 403"):
        hub.fetch("a/b")
    assert hub.local_folder("a/b") is None
    server.faults.clear()
    assert (hub.fetch("a/b") / "model.safetensors").is_file()


@pytest.mark.parametrize(
    ("where", "fault", "message"),
    [
        ("listing", (404, "RepoNotFound"), "no such model"),
        ("config.json", (403, "GatedRepo"), "it is gated"),
        ("listing", (None, ""), "cannot be reached"),
    ],
)
def test_a_failed_download_names_its_cause(server, where, fault, message):
    server.faults[where] = fault
    with pytest.raises(BackendError, match=message):
        hub.fetch("a/b")


def test_a_full_disk_is_noticed_before_the_download(server, monkeypatch):
    monkeypatch.setattr(hub.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(BackendError, match=r"disk is full \(2 MB are needed\)"):
        hub.fetch("a/b")
    assert "model.safetensors" not in str(server.asked)


def test_a_folder_is_used_as_it_is_and_a_missing_one_is_not_looked_up(server, tmp_path):
    assert hub.fetch(str(tmp_path)) == tmp_path
    with pytest.raises(BackendError, match="no model folder"):
        hub.fetch(str(tmp_path / "absent"))
    assert not server.asked


@pytest.mark.parametrize(
    ("names", "needed"),
    [
        (
            "config.json pytorch_model.bin training_args.bin tf_model.h5 onnx/model.onnx",
            "config.json pytorch_model.bin",
        ),
        (
            "model-1-of-2.safetensors model-2-of-2.safetensors a.bin",
            "model-1-of-2.safetensors model-2-of-2.safetensors",
        ),
        (
            "model_index.json all.safetensors vae/c.json vae/m.safetensors vae/m.fp16.safetensors unet/m.bin",
            "model_index.json unet/m.bin vae/c.json vae/m.safetensors",
        ),
        ("m.bin m.fp16.safetensors m.non_ema.safetensors", "m.fp16.safetensors"),
    ],
)
def test_only_needed_files_are_chosen(names, needed):
    assert hub.needed_files(names.split()) == needed.split()


@pytest.mark.parametrize(
    ("names", "variant"),
    [("m.bin m.fp16.safetensors", "fp16"), ("m.safetensors m.fp16.safetensors", None)],
)
def test_half_precision_files_are_named_when_they_are_the_ones_chosen(tmp_path, names, variant):
    (tmp_path / "unet").mkdir()
    for name in ("../model_index.json", *names.split()):
        (tmp_path / "unet" / name).touch()
    assert hub.weights_variant(tmp_path) == variant


def test_what_another_program_fetched_in_part_is_completed_at_its_own_commit(server):
    hf_hub_download("a/b", "model.safetensors")
    server.newest = "b" * 40
    folder = hub.fetch("a/b")
    assert (folder / "config.json").is_file() and folder.name == hub.revision("a/b") == COMMIT


def test_what_another_program_fetched_is_used_when_the_hub_is_away(server):
    hf_hub_download("a/b", "model.safetensors")
    server.faults["listing"] = None, ""
    assert hub.fetch("a/b").name == COMMIT


def test_a_pinned_model_keeps_its_commit_when_the_hub_has_a_newer(server, monkeypatch):
    monkeypatch.setitem(hub.PINNED, "a/b", COMMIT)
    server.newest = "b" * 40
    assert hub.revision("a/b") == hub.fetch("a/b").name == COMMIT


def test_a_removed_model_is_gone_and_can_be_fetched_again(server):
    folder = hub.fetch("a/b")
    hub.remove("a/b")
    assert not folder.exists() and hub.revision("a/b") is None
    assert (hub.fetch("a/b") / "model.safetensors").is_file()


def test_every_default_model_from_the_hub_is_pinned():
    defaults = [each for each in Registry.load().backends.values() if each.default and each.store is HUB]
    assert {each.model for each in defaults if each.role != "faces"} <= hub.PINNED.keys()
