import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

import mlf

MIXED = {"text": "trout hook", "weight": 1.5, "colour": "red", "length": 2, "shop": "north"}


def predicted(mlf_cli, *arguments):
    return [json.loads(line) for line in mlf_cli("predict", *arguments).out.splitlines()]


def written(rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "rows.jsonl"


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"scores": True, "explain": True}, "--scores --explain"),
        ({"top_k": 2}, "--top-k 2"),
        ({"threshold": 0}, "--threshold 0"),
        ({"precision": 0.8, "scores": True}, "--precision 0.8 --scores"),
    ],
)
def test_texts_get_the_lines_of_predict(server, released, mlf_cli, options, flags):
    texts = [*pd.read_csv(released / "new-text.csv")["text"], "", "Где форель?"]
    rows = [{"id": at, "text": text} for at, text in enumerate(texts)]
    lines = predicted(mlf_cli, released / "auto-text.mlf", written(rows), *flags.split())
    assert server.tag(*rows, **options) == lines and lines[-1]["no_evidence"]
    assert (
        server.tag(*({"Text": r["text"], "ID": r["id"], "x": 1} for r in rows), **options) == lines
    )
    for line in lines:
        del line["id"]
    assert server.tag(*texts, **options) == lines
    assert server.tag(texts[0], {"TEXT": texts[1]}, texts[2], **options) == lines[:3]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("auto-micro", "mixed"),
        ("pcc", "mixed"),
        ("cbm", "dense"),
        ("microf-svmperf", "dense"),
        ("tree", "text"),
        ("bare-br-frame", "matrix"),
        ("bare-crf", "matrix"),
    ],
)
def test_columns_get_the_lines_of_predict(serving, released, mlf_cli, model, data):
    model, data = released / f"{model}.mlf", released / f"new-{data}.csv"
    rows = json.loads(pd.read_csv(data).to_json(orient="records"))
    lines, server = predicted(mlf_cli, model, data, "--scores", "--explain"), serving(model)
    assert server.tag(*rows, scores=True, explain=True) == lines
    assert [server.tag(row, scores=True, explain=True)[0] for row in rows] == lines
    assert len(server.tag(server("/model").json["example"])) == 1


def test_numbered_features_come_by_index_or_as_a_list(serving, released, mlf_cli):
    model, data = released / "numbered.mlf", released / "new-numbered.svm"
    pairs = [[p.split(":") for p in line.split() if ":" in p] for line in data.open()]
    rows = [{index: float(value) for index, value in row} for row in pairs]
    lines, server = predicted(mlf_cli, model, data, "--scores"), serving(model)
    assert server.tag(*rows, scores=True) == lines
    listed = [rows[0].get(str(index), 0) for index in range(1, 35)]
    assert server.tag(listed, rows[0] | {"999": 1}, scores=True) == lines[:1] * 2
    for row in ("a text", [1, 2], {"a": 1}, {"1": "x"}, {"1": 1e300}, {"1": [1]}):
        assert server("/tag", {"rows": [row]}).status == 400


def test_a_row_is_read_as_it_would_be_alone(serving, released):
    server = serving(released / "mixed.mlf")
    rows = [MIXED | {"weight": weight} for weight in ("1,5", "1.5", 1.5, None)] + [
        MIXED | {"id": 1}
    ]
    rows.append({key: cell for key, cell in MIXED.items() if key != "weight"})
    together = server.tag(*rows, scores=True)
    assert together == [server.tag(row, scores=True)[0] for row in rows]
    assert together[0] == together[1] == together[2] != together[3] == together[5]
    for row, cause in [
        ({k: v for k, v in MIXED.items() if k != "text"}, "there is no column text"),
        (MIXED | {"weight": "heavy"}, "value heavy in column weight is not a number"),
        ("trout", "expected an object with text, weight"),
    ]:
        assert server("/tag", {"rows": [MIXED, row]}).json["error"].startswith(f"row 2: {cause}")


def test_a_label_may_have_its_own_threshold(server):
    assert server.tag("trout hook", threshold={"rain": 0})[0]["labels"] == ["fish", "rain"]


def test_no_rows_get_no_predictions_and_the_digest(server, released):
    digest = hashlib.sha256((released / "auto-text.mlf").read_bytes()).hexdigest()
    assert server("/tag", {"rows": []}).json == {"predictions": [], "model": digest}
    assert server("/health").json == {"status": "UP", "model": digest}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "the body: invalid JSON"),
        (b"\xff", "the body: invalid JSON"),
        (b"[" * 5000, "the body: invalid JSON"),
        (b'{"rows": ["\\ud800"]}', "the body: invalid JSON"),
        (b'{"rows": [{"id": NaN, "text": "a"}]}', "row 1: the id is not a finite number"),
        (b'{"rows": ["a"], "threshold": NaN}', "the threshold must be"),
        (["a"], "the body: input should be an object"),
        ({}, "rows: field required"),
        ({"rows": "a"}, "rows: input should be a valid array"),
        ({"rows": ["a", None]}, "row 2: expected a text or an object with text"),
        ({"rows": ["a", {"body": "b"}]}, "row 2: there is no column text"),
        ({"rows": ["a"], "topk": 1}, "topk: there is no such option"),
        ({"rows": ["a"], "top_k": 0}, "top_k: input should be greater"),
        ({"rows": ["a"], "top_k": True}, "top_k: input should be a valid integer"),
        ({"rows": ["a"], "top_k": 1, "threshold": 0.5}, "give top_k, or"),
        ({"rows": ["a"], "threshold": "low"}, "threshold: input should be a valid number"),
        ({"rows": ["a"], "threshold": {"fsh": 0.1}}, "no label fsh; did you mean fish?"),
        ({"rows": ["a"], "precision": 2}, "precision: input should be less"),
    ],
)
def test_bad_input_gets_one_line(server, body, cause):
    reply = server("/tag", body)
    assert reply.status == 400 and list(reply.json) == ["error"]
    assert reply.json["error"].startswith(cause)


def test_a_wrong_route_gets_one_line(server):
    assert server("/tag")[:2] == (
        405,
        {"error": "method not allowed; /openapi.json lists the routes"},
    )
    assert server("/tags", {})[:2] == (404, {"error": "not found; /openapi.json lists the routes"})


def test_openapi_describes_every_route_and_what_tag_gives(server):
    described = server("/openapi.json").json
    assert {"/tag", "/", "/health", "/setup", "/predict"} <= set(described["paths"])
    schemas = described["components"]["schemas"]
    used = {part.split('"')[0] for part in json.dumps(described).split("#/components/schemas/")[1:]}
    assert used == set(schemas)
    [line] = server.tag({"id": 1, "text": ""}, scores=True, explain=True)
    assert set(line) <= set(schemas["Prediction"]["properties"])


def test_an_unknown_key_beside_a_missing_column_is_refused(serving, released):
    server = serving(released / "mixed.mlf")
    lacking = {key: cell for key, cell in MIXED.items() if key != "weight"}
    error = server("/tag", {"rows": [MIXED, lacking | {"wieght": 1.5}]}).json["error"]
    assert error == "row 2: the model has no column wieght; did you mean weight?"
    assert "the row lacks weight" in server("/tag", {"rows": [lacking | {"kg": 1}]}).json["error"]
    assert server.tag(MIXED | {"note": "x"}) == server.tag(lacking | {"WEIGHT": 1.5})
    assert server.tag(lacking | {"labels": ["fish"]}) == server.tag(
        MIXED | {"weight": None, "x": 1}
    )
    kinds = {each["name"]: each["kind"] for each in server("/model").json["columns"]}
    assert (kinds["text"], kinds["weight"], kinds["colour"]) == ("text", "number", "category")


def test_promises_get_the_lines_of_predict(serving, mlf_cli, tagged_csv):
    mlf_cli("train-br", tagged_csv, "-o", "m.mlf", "--jobs", 1)
    texts = [*pd.read_csv(tagged_csv)["text"][:20], ""]
    label = mlf.load("m.mlf").label_names_[0]
    rows = written({"text": text} for text in texts)
    lines = predicted(mlf_cli, "m.mlf", rows, "--accept", 0.8, "--recall", f"{label}=0.7")
    assert {line["accepted"] for line in lines} == {True, False}
    server = serving("m.mlf")
    assert server.tag(*texts, accept=0.8, recall={label: 0.7}) == lines
    assert server("/tag", {"rows": texts, "recall": {label: 0.999}}).status == 400
