"""The whole loop with a real Label Studio. `make test-label-studio` installs it."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import mlf

CONFIG = """<View>
  <Text name="text" value="$text"/>
  <Choices name="labels" toName="text" choice="multiple">
    <Choice value="bread"/><Choice value="fish"/><Choice value="rain"/><Choice value="sun"/>
  </Choices>
</View>"""
SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    # The backend is on this computer, and Label Studio also makes a webhook to it.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
    "ML_TIMEOUT_HEALTH": "30",
    "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
}


@pytest.fixture
def studio(tmp_path, client_of, eventually):
    """Start Label Studio on the loopback address, and return a function that calls its API."""
    if not (program := os.environ.get("LABEL_STUDIO")):
        pytest.skip("needs LABEL_STUDIO, the path of the label-studio command")
    with socket.create_server(("127.0.0.1", 0)) as free:
        client = client_of(free.getsockname()[1])
    line = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", client.port]
    line += [
        "--username",
        "me@example.com",
        "--password",
        "test-password",
        "--user-token",
        "t" * 40,
    ]
    env = os.environ | SETTINGS | {"LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "studio")}

    def call(path, body=None):
        headers = {"Authorization": "Token " + "t" * 40, "Content-Type": "application/json"}
        reply = client(f"/api/{path}", body, **headers)
        assert reply.status < 300, reply.json
        return reply.json

    with subprocess.Popen([*map(str, line)], env=env) as process:
        try:
            eventually(lambda: process.poll() is not None or client.is_listening(), seconds=600)
            yield call
        finally:
            process.terminate()


def test_suggestions_are_corrected_and_train_the_next_model(
    studio, command, released, mlf_cli, eventually
):
    server, _ = command(shutil.copy(released / "text.mlf", "m.mlf"), "secret")
    texts = [*pd.read_csv(released / "new-text.csv")["text"], "sunny beach", "a sunny day", "hm"]
    project = studio("projects/", {"title": "Notes", "label_config": CONFIG})["id"]
    studio(f"projects/{project}/import", [{"text": text} for text in texts])
    backend = {"project": project, "title": "mlf", "url": server.url, "auth_method": "BASIC_AUTH"}
    backend |= {"basic_auth_user": "anyone", "basic_auth_pass": "secret"}
    assert studio("ml/", backend)["state"] == "CO"
    everything = {"selectedItems": {"all": True, "excluded": []}}
    studio(f"dm/actions?id=retrieve_tasks_predictions&project={project}", everything)

    tasks = studio(f"tasks/?project={project}&fields=all")["tasks"]
    digest, true = server("/health").json["model"], {}
    for task, labels in zip(tasks, mlf.load("m.mlf").tag(texts), strict=True):
        [prediction], text = task["predictions"], task["data"]["text"]
        chosen = [c for part in prediction["result"] for c in part["value"]["choices"]]
        assert sorted(chosen) == labels and prediction["model_version"] == digest
        true[text] = ["sun"] if "sunny" in text else [] if text == "hm" else labels
        part = {"from_name": "labels", "to_name": "text", "type": "choices"}
        result = [part | {"value": {"choices": true[text]}}] if true[text] else []
        studio(f"tasks/{task['id']}/annotations/", {"result": result})

    Path("export.csv").write_bytes(studio(f"projects/{project}/export?exportType=CSV"))
    X, labels = mlf.read(
        "export.csv", text="text", ignore=["annotator", "annotation_id", "lead_time"]
    )
    assert dict(zip(X, map(sorted, labels), strict=True)) == true
    mlf_cli("refit", "m.mlf", released / "text.csv", "export.csv", "-o", "m.mlf")
    eventually(lambda: server("/health").json["model"] != digest)
    assert "sun" in server("/model", Authorization="Bearer secret").json["labels"]
