import logging
import math
import re

import pytest

import mlf

CONFIG = """<View><Text name="shown" value="$body"/>
  <Choices name="topics" toName="shown" choice="multiple">
    <Choice value="fish"/><Choice value="Weather" alias="rain"/><Choice value="other"/>
  </Choices></View>"""


def suggested(server, config, *tasks):
    body = {"tasks": [{"id": 1, "data": data} for data in tasks], "label_config": config}
    reply = server("/predict", body)
    assert reply.status == 200, reply.json
    return [
        {part["from_name"]: sorted(part["value"]["choices"]) for part in each["result"]}
        for each in reply.json["results"]
    ]


def test_the_client_of_hugging_face_gets_the_scores_best_first(serving, released):
    hub = pytest.importorskip("huggingface_hub")
    server = serving(released / "auto-text.mlf", "token")
    reply = server("/tag", {"rows": ["trout"], "scores": True}, Authorization="Bearer token")
    scores = sorted(reply.json["predictions"][0]["scores"].items(), key=lambda pair: -pair[1])
    client = hub.InferenceClient(server.url, token="token")
    assert [(each.label, each.score) for each in client.text_classification("trout")] == scores
    [best] = client.text_classification("trout", top_k=1, function_to_apply="none")
    assert best.label == "fish" and 1 / (1 + math.exp(-best.score)) == pytest.approx(
        scores[0][1], abs=1e-5
    )
    with pytest.raises(hub.errors.BadRequestError, match="function_to_apply"):
        client.text_classification("trout", function_to_apply="softmax")


def test_several_inputs_get_a_ranking_each_and_margins_become_probabilities(serving, released):
    server = serving(released / "microf-thresholds.mlf")
    found = server("/", {"inputs": ["trout hook", "flour oven"], "parameters": {"top_k": 1}}).json
    assert [[each["label"] for each in ranking] for ranking in found] == [["fish"], ["bread"]]
    margin = server.tag("trout hook", scores=True)[0]["scores"]["fish"]
    assert found[0][0]["score"] == pytest.approx(1 / (1 + math.exp(-margin)))


def test_label_studio_gets_the_choices_of_its_config(server):
    version = server("/health").json["model"]
    setup = {"project": "1.17", "schema": CONFIG, "access_token": "x", "extra_params": None}
    assert server("/setup", setup).json == {"model_version": version}
    tasks = [{"id": 1, "data": {"body": "trout hook", "text": "oven"}}, {"data": {"body": None}}]
    first, blank = server("/predict", {"tasks": tasks, "project": "1.17"}).json["results"]
    assert first["result"] == [
        {
            "from_name": "topics",
            "to_name": "shown",
            "type": "choices",
            "value": {"choices": ["fish"]},
        }
    ]
    assert first["model_version"] == version and blank["score"] == 0 < first["score"] <= 1


def test_choices_follow_the_kind_of_tag(server):
    everything = {"body": "trout hook bait storm cloud drizzle flour yeast oven"}
    assert suggested(server, CONFIG, everything, {"body": "flour oven"}) == [
        {"topics": ["fish", "rain"]},
        {},
    ]
    [single] = suggested(server, CONFIG.replace('choice="multiple"', ""), everything)
    assert len(single["topics"]) == 1
    more = '<Choices name="more" toName="shown" value="$own"/></View>'
    task = everything | {"own": [{"value": "bread"}]}
    assert suggested(server, CONFIG.replace("</View>", more), task)[0]["more"] == ["bread"]


def test_a_task_gives_its_other_columns(serving, released):
    server = serving(released / "mixed.mlf")
    columns = {"weight": 1.5, "colour": "red", "length": 2, "shop": "north"}
    labels = server.tag(columns | {"text": "trout hook"})[0]["labels"]
    [found] = suggested(server, CONFIG, columns | {"body": "trout hook"})
    assert found == {"topics": [label for label in labels if label != "bread"]}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("<View>", "not valid XML"),
        ("<View/>", "no Choices tag"),
        ('<!DOCTYPE View [<!ENTITY a "b">]>' + CONFIG, "DOCTYPE"),
        (CONFIG.replace("fish", "a").replace("rain", "b"), "no Choice .* is a label"),
        (CONFIG.replace('name="shown"', 'name="x"'), "no tag named shown"),
        (CONFIG.replace('value="$body"', 'value="$body" valueType="url"'), "does not fetch"),
    ],
)
def test_a_config_that_cannot_be_served_is_refused(server, config, cause):
    reply = server("/setup", {"project": "2.17", "schema": config})
    assert reply.status == 400 and re.search(cause, reply.json["error"])


def test_label_studio_is_told_what_is_wrong(server):
    assert "no label_config" in server("/predict", {"tasks": [], "project": "3"}).json["error"]
    assert server("/webhook", {"action": "ANNOTATION_CREATED"}).status == 200
    assert "mlf refit" in server("/webhook", {"action": "START_TRAINING"}).json["error"]


def test_any_number_of_tasks_is_answered_and_a_bad_one_alone_is_empty(serving, released, caplog):
    caplog.set_level(logging.INFO, "mlf")
    server = serving(released / "mixed.mlf", max_rows=4, max_bytes=1000)
    good = {"body": "trout hook", "weight": 1.5, "colour": "red", "length": 2, "shop": "north"}
    tasks = [{"id": number, "data": good} for number in range(30)]
    tasks[3] = {"id": 3, "data": good | {"weight": "a secret"}}
    tasks[11] = {"id": 11, "data": good | {"body": "trout " * 200}}
    tasks[12] = {"id": 12, "data": {"a": "b"}}
    tasks[29] = None
    results = server("/predict", {"tasks": tasks, "label_config": CONFIG}).json["results"]
    assert [at for at, each in enumerate(results) if not each["result"]] == [3, 11, 12, 29]
    assert len(results) == 30 and results[0] == results[28]
    assert "task 3 gets no suggestion: a value in column weight is not a number" in caplog.text
    assert caplog.text.count("gets no suggestion") == 4 and "secret" not in caplog.text
    assert server("/predict", {"tasks": tasks * 20, "label_config": CONFIG}).status == 413
    assert "/predict was refused: the request is past the limit of 25,000" in caplog.text


NESTED = """<View><Text name="text" value="$text"/><{tag} name="topic" toName="text" {more}>
  <Choice value="Food"><Choice value="Bread" alias="b"/><Choice value="Other"/></Choice>
  <Choice value="Sky"><Choice value="Rain"/><Choice value="Other"/></Choice>
</{tag}></View>"""


@pytest.mark.parametrize(
    ("tag", "more"), [("Taxonomy", ""), ("Choices", 'choice="multiple" allowNested="true"')]
)
@pytest.mark.parametrize(
    ("labels", "paths"),
    [
        (["Food/Bread", "Sky > Other", "Rain"], [["Food", "b"], ["Sky", "Other"], ["Sky", "Rain"]]),
        (["b", "Food", "Sky"], [["Food", "b"], ["Sky"]]),
        (["Other", "Sky", "x"], [["Sky", "Other"]]),
        (["Other", "Rain", "x"], [["Sky", "Rain"]]),
    ],
)
def test_nested_choices_get_their_paths(serving, released, tmp_path, tag, more, labels, paths):
    tagger, text = mlf.load(released / "text.mlf"), "trout hook storm cloud flour yeast"
    tagger.label_names_ = labels
    assert tagger.tag([text]) == [labels]
    mlf.save(tagger, tmp_path / "m.mlf")
    body = {"tasks": [{"data": {"text": text}}], "label_config": NESTED.format(tag=tag, more=more)}
    [part] = serving(tmp_path / "m.mlf")("/predict", body).json["results"][0]["result"]
    assert part["type"] == tag.lower() and sorted(part["value"][tag.lower()]) == paths
