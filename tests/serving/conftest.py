import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import NamedTuple

import pytest

from mlf.serving.limits import Limits
from mlf.serving.watching import ModelFile


class Reply(NamedTuple):
    status: int
    json: object
    headers: object


class Client:
    def __init__(self, port, model=None):
        self.port, self.file, self.url = port, model, f"http://127.0.0.1:{port}"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __call__(self, path, body=None, **headers):
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, data, headers)
            return self.reply(connection)

    @staticmethod
    def reply(connection):
        reply = connection.getresponse()
        is_json, content = reply.headers["content-type"] == "application/json", reply.read()
        return Reply(reply.status, json.loads(content) if is_json else content, reply.headers)

    def tag(self, *rows, **options):
        reply = self("/tag", {"rows": rows, **options})
        assert reply.status == 200, reply.json
        return reply.json["predictions"]


@pytest.fixture(scope="session")
def client_of():
    return Client


@pytest.fixture(scope="session")
def released():
    return Path(__file__).parents[1] / "store" / "released" / "v3"


@pytest.fixture(scope="session")
def eventually():
    def wait(condition, seconds=120):
        deadline = monotonic() + seconds
        while not (found := condition()):
            assert monotonic() < deadline
            sleep(0.02)
        return found

    return wait


@contextmanager
def _on_a_thread(model, token=None, **limits):
    uvicorn = pytest.importorskip("uvicorn")
    from mlf.serving.server import configuration

    file = ModelFile(str(model), 1)
    server = uvicorn.Server(configuration(file, Limits(**limits), token))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Client(listener.getsockname()[1], file)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serving():
    """Serve a model file in this process, on a free port of the loopback address."""
    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(_on_a_thread(*given, **options))


@pytest.fixture(scope="module")
def server(released):
    """An `auto` model of texts, with the labels bread, fish and rain."""
    with _on_a_thread(released / "auto-text.mlf") as client:
        yield client


@pytest.fixture
def command():
    """Start `mlf serve`, and return a client and the process."""
    pytest.importorskip("uvicorn")
    with ExitStack() as stack:

        def start(model, token=""):
            line = [sys.executable, "-m", "mlf", "serve", model, "--port", "0"]
            env = os.environ | {"MLF_TOKEN": token}
            process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=env)
            stack.enter_context(process)
            stack.callback(process.kill)
            said = next(line for line in process.stderr if not line.startswith("compiling"))
            port = re.fullmatch(r"serving model \w+ at http://127\.0\.0\.1:(\d+)\n", said)
            assert port, said
            return Client(int(port[1])), process

        yield start


@pytest.fixture
def held(monkeypatch):
    """Make a server's model wait for `go`, and record the sizes of its batches."""
    go, batches = threading.Event(), []

    def hold(server, explained=False):
        answer = server.file.current.answer

        def waiting(requests, question):
            batches.append(len(requests))
            assert question.explain != explained or go.wait(120)
            return answer(requests, question)

        monkeypatch.setattr(server.file.current, "answer", waiting)
        return go, batches

    yield hold
    go.set()


NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_max_body_size 50m;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port};
    location /mlf/ {{ proxy_pass http://127.0.0.1:{behind}/; proxy_http_version 1.1; }}
  }}
}}"""


@pytest.fixture
def proxy(tmp_path, eventually):
    """Put a real nginx before a server, which is then under /mlf/."""
    if not (os.environ.get("MLF_TEST_PROXY") and shutil.which("nginx")):
        pytest.skip("needs nginx; make test-proxy runs it")
    with ExitStack() as stack:

        def start(server):
            with socket.create_server(("127.0.0.1", 0)) as free:
                front = Client(free.getsockname()[1])
            config = tmp_path / "nginx.conf"
            config.write_text(NGINX.format(port=front.port, behind=server.port))
            line = ["nginx", "-p", tmp_path, "-c", config, "-e", tmp_path / "nginx.log"]
            stack.callback(stack.enter_context(subprocess.Popen(line)).terminate)
            eventually(front.is_listening)
            return front

        yield start
