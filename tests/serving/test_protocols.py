import math
import re

import pytest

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
    reply = server("/predict", {"tasks": [{"data": {"a": "b"}}], "label_config": CONFIG})
    assert reply.json == {"error": "row 1: the task has no text under body"}
    assert server("/webhook", {"action": "ANNOTATION_CREATED"}).status == 200
    assert "mlf refit" in server("/webhook", {"action": "START_TRAINING"}).json["error"]
