import base64
import json
import logging
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from mlf.serving import limits
from mlf.serving.batching import Job, answer_all
from mlf.serving.served import Served
from mlf.tagger.answering import Question


def test_waiting_requests_share_a_batch_and_more_are_refused(serving, released, held, eventually):
    server = serving(released / "auto-text.mlf", max_queue=4)
    texts = ["trout", "flour oven", "storm hook", "cloud", "yeast", "bait"]
    alone = [server.tag(text, scores=True) for text in texts]
    go, batches = held(server)
    with ThreadPoolExecutor(len(texts)) as pool:

        def send(text):
            return pool.submit(server, "/tag", {"rows": [text], "scores": True})

        sent = [send(texts[0])]
        eventually(lambda: batches)
        sent += map(send, texts[1:])
        refused = eventually(lambda: next((each for each in sent if each.done()), None))
        assert refused.result().status == 503 and refused.result().headers["Retry-After"]
        assert server("/health").status == 200
        assert server.tag("trout", explain=True)[0]["explain"]  # from the other queue
        go.set()
    for each, lines in zip(sent, alone, strict=True):
        assert each is refused or each.result().json["predictions"] == lines
    assert batches == [1, 1, 4]


def test_a_bad_request_fails_alone(released, monkeypatch):
    model = Served(str(released / "auto-text.mlf"), 1)
    features = model.reader.features
    monkeypatch.setattr(
        model.reader, "features", lambda rows: 1 / 0 if "bomb" in rows.texts else features(rows)
    )
    asked = [(["trout"], None), ([5], None), (["bomb"], None), (["oven"], 7), (["storm"], None)]
    jobs = [Job(model, rows, Question(threshold=threshold)) for rows, threshold in asked]
    found = answer_all(jobs)
    assert [found[0], found[4]] == [answer_all([jobs[at]])[0] for at in (0, 4)]
    assert [type(f).__name__ for f in found[1:4]] == [
        "InputError",
        "ZeroDivisionError",
        "InputError",
    ]


def test_a_fault_of_mlf_is_logged_without_the_text(serving, released, monkeypatch, caplog):
    server = serving(released / "text.mlf")
    monkeypatch.setattr(server.file.current.reader, "features", lambda rows: int(rows.texts[0]))
    assert server("/tag", {"rows": ["a secret"]}).status == 500
    assert "ValueError" in caplog.text and "secret" not in caplog.text


def test_a_request_past_a_limit_is_refused(serving, released):
    server = serving(released / "text.mlf", max_rows=2, max_bytes=400)
    assert len(server.tag("a" * 300, "b")) == 2
    for path, body in [
        ("/tag", {"rows": ["a"] * 3}),
        ("/", {"inputs": ["a"] * 3}),
        ("/predict", {"tasks": [{"data": {"text": "a" * 10_000}}]}),
        ("/tag", {"rows": ["a" * 400]}),
        ("/tag", {"rows": ["a" * 100], "explain": True}),
        ("/tag", iter([b" " * 300] * 2)),  # in chunks, with no length
    ]:
        reply = server(path, body)
        assert reply.status == 413 and "past the limit" in reply.json["error"]
    with server.connect() as connection:  # the answer does not wait for the body
        connection.request("POST", "/tag", headers={"Content-Length": "1000000000"})
        assert server.reply(connection).status == 413


@pytest.mark.parametrize(("token", "status"), [(None, 413), ("secret", 401)])
def test_a_refusal_reaches_a_client_that_closes_after_it(serving, released, token, status):
    server = serving(released / "text.mlf", token)
    assert server("/tag", {"rows": ["a" * 30_000_000]}, Connection="close").status == status


def test_endless_headers_are_cut_off_and_a_large_body_is_not(serving, released):
    server = serving(released / "text.mlf")
    with server.connect() as connection:
        for _ in range(2):
            connection.request("POST", "/tag", b'{"rows": []}' + b" " * 1_000_000)
            assert server.reply(connection).status == 200
    with suppress(ConnectionError):
        assert server("/health", Padding="a" * 2_000_000).status == 400


def test_stalled_uploads_hold_bounded_memory_and_bar_no_small_request(
    serving, released, eventually
):
    server = serving(released / "text.mlf", max_bytes=100_000)
    large = b'{"rows": []}' + b" " * 80_000
    head = b"POST /tag HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n"
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(16)]
    for each in stalled:
        each.sendall(head + b" " * 99_999)
    for _ in range(3):
        assert server("/health").status == 200
    eventually(lambda: server("/tag", large).status == 503)
    assert server.tag("trout hook")[0]["labels"] == ["fish"]
    for each in stalled:
        each.close()
    eventually(lambda: server("/tag", large).status == 200)


@pytest.mark.parametrize("sent", [b"", b"POST /tag HTTP/1.1\r\nHo"])
def test_unfinished_headers_time_out_and_a_slow_body_does_not(server, monkeypatch, sent):
    monkeypatch.setattr(limits, "HEADER_SECONDS", 0.5)
    with server.connect() as slow:
        slow.request("POST", "/tag", b'{"rows"', {"Content-Length": "11"})
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as stalled:
            stalled.sendall(sent)
            assert stalled.recv(1) == b""
        slow.send(b":[]}")
        assert server.reply(slow).status == 200
        slow.send(b"GET /hea")  # and so does the next request on a connection
        assert slow.sock.recv(1) == b""


def test_an_offer_of_http2_keeps_its_body(server):
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAMAAABk",
    }
    with server.connect() as connection:
        for _ in range(2):
            connection.request("POST", "/tag", b'{"rows": ["trout hook"]}', offer)
            assert server.reply(connection).json["predictions"][0]["labels"] == ["fish"]


def test_a_waiting_request_is_dropped_when_its_client_goes(serving, released, held, eventually):
    server = serving(released / "text.mlf", max_queue=1)
    go, batches = held(server)
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(server.tag, "trout")
        eventually(lambda: batches)
        with server.connect() as leaving:
            leaving.request("POST", "/tag", b'{"rows": ["oven"]}')
            for _ in range(3):
                server("/health")
            assert server("/tag", {"rows": ["storm"]}).status == 503
        for _ in range(3):
            server("/health")
        last = pool.submit(server.tag, "storm cloud")
        for _ in range(3):
            server("/health")
        go.set()
        assert first.result() and last.result()[0]["labels"] == ["rain"]
    assert batches == [1, 1]


def test_a_long_explanation_holds_up_no_other_request(serving, released, monkeypatch):
    server, entered, go = serving(released / "text.mlf"), threading.Event(), threading.Event()
    answer = server.file.current.answer

    def slow(requests, question):
        if question.explain and len(requests[0][0]) > 40_000:
            entered.set()
            assert go.wait(120)
        return answer(requests, question)

    monkeypatch.setattr(server.file.current, "answer", slow)
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(server.tag, "trout " * 7500, explain=True)
        assert entered.wait(120)
        assert server.tag("trout", explain=True) and server.tag("trout " * 20_000)
        go.set()
        assert long.result()


def test_the_token_guards_all_but_health_and_the_page(serving, released):
    server, body = serving(released / "text.mlf", "s3:cret"), {"rows": ["trout"]}
    assert server("/health").status == server("/").status == 200
    assert {server(path).status for path in ("/model", "/openapi.json")} == {401}
    assert {server(p, body).status for p in ("/tag", "/", "/setup", "/predict")} == {401}
    assert server("/webhook", {"action": "TASKS_CREATED"}).status == 200
    offered = server("/model").headers["WWW-Authenticate"]
    assert offered == 'Basic realm="mlf", Bearer realm="mlf"'
    paths = server("/openapi.json", Authorization="Bearer s3:cret").json["paths"]
    assert paths["/tag"]["post"]["security"] == [{"bearer": []}, {"basic": []}]
    assert "security" not in paths["/health"]["get"]
    basic = [f"Basic {base64.b64encode(pair).decode()}" for pair in (b"me:s3:cret", b"s3:cret")]
    for header in ("Bearer s3:cret", "bearer s3:cret", basic[0]):
        assert server("/tag", body, Authorization=header).status == 200
    for header in ("Bearer s3", "Bearer", "Bearer é", "s3:cret", "Basic s3:cret", basic[1]):
        assert server("/tag", body, Authorization=header).status == 401


def test_it_follows_the_file_and_outlives_damage(serving, released, tmp_path, eventually, caplog):
    caplog.set_level(logging.INFO, "mlf")
    path, new = tmp_path / "m.mlf", tmp_path / "new.mlf"
    server = serving(shutil.copy(released / "text.mlf", path))
    body = {"rows": ["trout"], "scores": True}
    old = server("/tag", body).json

    path.write_bytes(path.read_bytes()[:500])
    eventually(lambda: "damaged" in caplog.text)
    path.unlink()
    eventually(lambda: "No such file" in caplog.text)
    assert server("/tag", body).json == old

    shutil.copy(released / "auto-text.mlf", new).replace(path)
    found = eventually(lambda: (reply := server("/tag", body).json) != old and reply)
    assert found == serving(released / "auto-text.mlf")("/tag", body).json


def test_sigterm_lets_a_running_request_finish(command, released, eventually):
    server, process = command(released / "text.mlf")
    body = json.dumps({"rows": ["a secret trout"]}).encode()

    with server.connect() as connection:
        connection.request("POST", "/tag", body[:5], {"Content-Length": str(len(body))})
        assert server("/health").status == 200
        process.send_signal(signal.SIGTERM)
        eventually(lambda: not server.is_listening())
        connection.send(body[5:])
        assert server.reply(connection).json["predictions"][0]["labels"] == ["fish"]
    assert process.wait() == 0 and process.stderr.read() == ""


@pytest.mark.parametrize(
    ("address", "token", "warns"),
    [("0.0.0.0", "", True), ("0.0.0.0", "t", False), ("::1", "", False)],
)
def test_an_open_address_without_a_token_draws_a_warning(
    mlf_cli, released, monkeypatch, address, token, warns
):
    uvicorn = pytest.importorskip("uvicorn")
    monkeypatch.setenv("MLF_TOKEN", token)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr(
        socket.socket, "getsockname", lambda _: (address, 8000)
    )  # it stays on loopback
    assert ("set MLF_TOKEN" in mlf_cli("serve", released / "text.mlf", "--port", 0).err) == warns


def test_what_cannot_be_served_gets_one_line(mlf_cli, released, monkeypatch):
    pytest.importorskip("uvicorn")
    assert "absent.mlf: No such" in mlf_cli("serve", "absent.mlf", "--port", 0, status=2).err
    assert "stdin" in mlf_cli("serve", "-", status=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            "cannot listen" in mlf_cli("serve", released / "text.mlf", "--port", port, status=2).err
        )
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "mlf.serving.server")
    monkeypatch.delattr("mlf.serving.server")
    assert "pip install 'mlf[serve]'" in mlf_cli("serve", released / "text.mlf", status=2).err
