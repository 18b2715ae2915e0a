"""Fetching an encoder, from a stand-in for the Hub."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import mlf
from mlf.encoders import hub
from mlf.encoders.source import pretrained
from mlf.errors import InputError

COMMIT = "c0ffee" * 6 + "abcd"
SCRIPT = """
import sys
from mlf.cli.main import main
for name in sys.argv[1:]:
    data = "train.csv" if name == "some/model" else "absent.csv"
    print(main(["train", data, "--model=encoder", "--no-fine-tune", "-om.mlf", "--encoder", name]))
"""


def hub_of(files):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if "silent" in path:
                return None
            if "typo" in path:
                return self.answer(404, {"X-Error-Code": "RepoNotFound"})
            if path.endswith("/revision/lost"):
                return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
            tags = {name: hashlib.sha1(own).hexdigest() for name, own in files.items()}
            if "/tree/" in path:
                listed = [
                    {"type": "file", "path": name, "size": len(own), "oid": tags[name]}
                    for name, own in files.items()
                ]
                return self.answer(200, {}, json.dumps(listed).encode())
            if path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                about = {"id": "some/model", "sha": COMMIT, "siblings": siblings}
                return self.answer(200, {}, json.dumps(about).encode())
            if "gated" in path:  # the Hub describes such a model, and keeps its files
                return self.answer(401, {"X-Error-Code": "GatedRepo"})
            name = path.partition(f"{COMMIT}/")[2]
            if name not in files:
                return self.answer(404, {"X-Repo-Commit": COMMIT, "X-Error-Code": "EntryNotFound"})
            return self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": tags[name]}, files[name])

        def do_HEAD(self):
            self.do_GET()

        def answer(self, status, headers, body=b""):
            self.send_response(status)
            for pair in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Hub)


def test_a_model_comes_whole_and_what_cannot_be_had_gets_one_line(
    tmp_path, notes_csv, sentence_model
):
    folder = sentence_model({"pooling_mode": "cls"}, "Tanh")
    files = {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*.*")}
    names = "some/typo", "some/silent", "../no/folder", "some/gated", "some/x@lost", "some/model"
    with hub_of(files | {"onnx/config.json": b"{}"}) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        own |= {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
        command, env = [sys.executable, "-c", SCRIPT, *names], os.environ | own
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        server.shutdown()
    assert done.stdout.split() == [*"222220"], done.stderr
    typo, silent, folder, gated, lost = done.stderr.splitlines()[:5]  # before any data are read
    assert "no model of this name" in typo
    assert "cannot be reached" in silent or "Server disconnected" in silent  # by the Hub's client
    assert "no such folder" in folder and "no such revision" in lost
    assert "is gated" in gated and "HF_TOKEN" in gated
    assert mlf.load(tmp_path / "m.mlf").classifier_.chosen()["encoder_revision"] == COMMIT
    assert not any(tmp_path.rglob("onnx")) and any(tmp_path.rglob("2_Dense/model.safetensors"))


@pytest.mark.parametrize("lost", ["notes.txt", "modules.json", "sentence_bert_config.json"])
@pytest.mark.parametrize("is_sentence_model", [True, False])
def test_offline_only_a_missing_file_that_matters_is_refused(
    tmp_path, tiny, sentence_model, monkeypatch, lost, is_sentence_model
):
    from huggingface_hub import constants

    folder = sentence_model({"pooling_mode": "cls"}) if is_sentence_model else Path(tiny)
    files = {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*.*")}

    def read(is_offline):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
        hub.download.cache_clear()
        hub.require_settled.cache_clear()
        return pretrained("some/model").network.pooling.modes

    with hub_of(files | {"notes.txt": b"unneeded"}) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        modes = read(is_offline=False)
        server.shutdown()
    assert modes == ["cls" if is_sentence_model else "mean"]
    for file in tmp_path.glob(f"*/snapshots/*/{lost}"):
        file.unlink()
    if lost not in files:
        assert read(is_offline=True) == modes
        return
    with pytest.raises(InputError, match=f"the cache lacks its {lost}"):
        read(is_offline=True)
