"""The server behind a real nginx, and with real clients. `make test-proxy` runs these."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

BODY = {"rows": ["trout hook"]}
JAVA = """import java.net.URI; import java.net.http.*;
public class Ask { public static void main(String[] given) throws Exception {
  var body = HttpRequest.BodyPublishers.ofString(given[1]);
  var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
  var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
  System.out.print(reply.body());
}}"""


def test_answers_and_refusals_pass_through(proxy, serving, released):
    server = serving(released / "text.mlf", "secret")
    front, token = proxy(server), {"Authorization": "Bearer secret"}
    assert front("/mlf/tag", BODY, **token).json == server("/tag", BODY, **token).json
    assert "Basic" in front("/mlf/tag", BODY).headers["WWW-Authenticate"]
    reply = front("/mlf/tag", {"rows": ["a" * 3_000_000]}, **token)
    assert reply.status == 413 and "past the limit" in reply.json["error"]
    config = '<View><Text name="t" value="$text"/><Choices name="c" toName="t">'
    config += '<Choice value="fish"/></Choices></View>'
    tasks = [{"id": number, "data": {"text": "trout " * 200}} for number in range(3000)]
    results = front("/mlf/predict", {"tasks": tasks, "label_config": config}, **token).json
    assert [len(each["result"]) for each in results["results"]] == [1] * 3000


def test_a_client_that_leaves_the_proxy_is_dropped(proxy, serving, released, held, eventually):
    server = serving(released / "text.mlf", max_queue=1)
    front, (go, batches) = proxy(server), held(server)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(front, "/mlf/tag", BODY)
        eventually(lambda: batches)
        with front.connect() as leaving:
            leaving.request("POST", "/mlf/tag", json.dumps(BODY))
            for _ in range(5):
                front("/mlf/health")
            assert front("/mlf/tag", BODY).status == 503
        for _ in range(5):
            front("/mlf/health")
        go.set()
        assert first.result().status == front("/mlf/tag", BODY).status == 200
    assert batches == [1, 1]


@pytest.mark.parametrize("client", ["curl", "java"])
def test_clients_that_offer_http2(proxy, server, tmp_path, client):
    if not shutil.which(client):
        pytest.skip(f"needs {client}")
    (tmp_path / "Ask.java").write_text(JAVA)
    for url in (f"{server.url}/tag", f"{proxy(server).url}/mlf/tag"):
        lines = {
            "curl": ["curl", "-s", "--noproxy", "*", "--http2", url, "-d", json.dumps(BODY)],
            "java": ["java", tmp_path / "Ask.java", url, json.dumps(BODY)],
        }
        said = subprocess.run(lines[client], capture_output=True, check=True).stdout
        assert json.loads(said) == server("/tag", BODY).json
