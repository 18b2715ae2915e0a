"""`train --model encoder` and `auto --encoder`, from texts to predictions."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mlf
from mlf.core.rules import RULES
from mlf.encoders.network import Network
from mlf.errors import InputError
from mlf.serving.served import Served
from mlf.tagger.answering import Question


def instance_f1(mlf_cli, *options):
    mlf_cli("predict", "m.mlf", "test.csv", "-o", "p.jsonl", *options)
    return json.loads(mlf_cli("evaluate", "p.jsonl", "test.csv", "--json").out)["instance_f1"]


def chosen(mlf_cli):
    return json.loads(mlf_cli("inspect", "m.mlf", "--json").out)["chosen"]


def assert_explains_and_keeps_a_precision(mlf_cli):
    Path("one.csv").write_text("text\nfiller1 filler2 then trout filler3\n")
    explained = json.loads(mlf_cli("predict", "m.mlf", "one.csv", "--explain").out)["explain"]
    assert explained["fish"][0][0] == "trout"
    assert instance_f1(mlf_cli, "--precision", 0.9) > 0.8
    texts, served = [*mlf.read("test.csv")[0][:30], "", "форель"], Served("m.mlf", 1)
    together = served.answer([[text] for text in texts], Question(scores=True))
    assert together == [served.answer([[text]], Question(scores=True))[0] for text in texts]
    assert ["no_evidence" in line for [line] in together] == [False] * 30 + [True] * 2


def test_the_model_serves_every_rule_without_its_source(mlf_cli, notes_csv, tiny):
    shutil.copytree(tiny, "mine")
    options = "--model encoder --encoder mine --max-length 7 --epochs 16 --jobs 1 -o m.mlf"
    said = mlf_cli("train", "train.csv", *options.split()).err
    n_cut = sum(len(text.split()) > 6 for text in mlf.read("train.csv")[0])
    assert n_cut and f"{n_cut} of 300 texts were cut at the limit of 7 tokens" in said
    shutil.rmtree("mine")
    mlf_cli("refit", "m.mlf", "train.csv", "--jobs", 1, "-o", "m.mlf")
    assert f"{n_cut} of 300 texts were cut" in mlf_cli("predict", "m.mlf", "train.csv").err
    assert_explains_and_keeps_a_precision(mlf_cli)
    for rule in RULES:
        assert instance_f1(mlf_cli, "--decode", rule) > 0.9, rule
    with zipfile.ZipFile("m.mlf") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}


@pytest.mark.parametrize("fine_tune", [True, False])
def test_a_seed_and_a_saved_model_give_the_same_scores(tmp_path, notes, tiny, fine_tune):
    settings = {"epochs": 10} if fine_tune else {"fine_tune": False}
    untrained = mlf.EncoderClassifier(tiny, **settings)
    first, second = (mlf.Tagger(untrained).fit(*notes) for _ in range(2))
    mlf.save(second, tmp_path / "m.mlf")
    texts = [*notes[0], "", "\ud800 unheard of", "oven " * 500]
    scores = [each.predict_proba(texts) for each in (first, mlf.load(tmp_path / "m.mlf"))]
    np.testing.assert_array_equal(*scores)
    bread = scores[0][:400, first.label_names_.index("bread")]
    is_bread = np.array(["bread" in own for own in notes[1]])
    assert bread[is_bread].mean() > bread[~is_bread].mean() + 0.3


def test_auto_blends_and_is_no_worse_than_a_part(mlf_cli, notes_csv, tiny, monkeypatch):
    # With blank embeddings, the stack cannot know the order of the words.
    monkeypatch.setattr(Network, "embed", lambda _, texts, *__: np.zeros((len(texts), 64), "f"))
    mlf_cli("auto", "train.csv", "--encoder", tiny, "--epochs", 16, "--jobs", 1, "-o", "m.mlf")
    found = chosen(mlf_cli)
    assert found["parts"]["encoder"] > found["parts"]["stack"] + 0.02
    assert found["models"]["fine-tuned encoder"]["weight"] > 0.5
    score = instance_f1(mlf_cli)
    assert score > 0.97 and abs(found["estimate"]["score"] - score) < 0.05
    for rule in RULES:
        assert instance_f1(mlf_cli, "--decode", rule) > 0.95, rule
    assert_explains_and_keeps_a_precision(mlf_cli)
    assert "trout" in mlf_cli("inspect", "m.mlf", "--label", "fish", "--top", 3).out
    mlf_cli("refit", "m.mlf", "train.csv", "--jobs", 1, "-o", "m.mlf")
    assert chosen(mlf_cli)["models"].keys() == found["models"].keys()
    assert instance_f1(mlf_cli) > 0.95


def test_auto_only_freezes_if_told_or_short_of_time(mlf_cli, notes_csv, tiny, monkeypatch):
    command = "auto", "train.csv", "--encoder", tiny, "--jobs", 1, "-o", "m.mlf"
    mlf_cli(*command, "--no-fine-tune", "--valid", "test.csv")
    found = chosen(mlf_cli)
    assert "br on embeddings" in found["models"] and "parts" not in found
    assert instance_f1(mlf_cli) > 0.93  # words alone cannot tell the label `early`
    monkeypatch.setattr("mlf.encoders.fine_tuning.FineTuning.time_epoch", lambda *_: 1e9)
    assert "stays frozen" in mlf_cli(*command, "--budget", 600).err
    assert chosen(mlf_cli)["cut_short"] and instance_f1(mlf_cli) > 0.7
    assert "leaves out the encoder" in mlf_cli(*command, "--budget", 0.001).err
    assert instance_f1(mlf_cli) > 0.7


def test_a_useless_encoder_does_not_decide(mlf_cli, notes_csv, tiny, monkeypatch):
    def noise(_, texts, *__):
        return np.random.default_rng(0).normal(size=(len(texts), 4)).astype("f")

    monkeypatch.setattr("mlf.encoders.network.Tuned.logits", noise)
    mlf_cli("auto", "train.csv", "--encoder", tiny, "--epochs", 0.1, "--jobs", 1, "-o", "m.mlf")
    assert chosen(mlf_cli)["models"].get("fine-tuned encoder", {"weight": 0})["weight"] < 0.2
    assert instance_f1(mlf_cli) > 0.9


def test_run_takes_both_models(mlf_cli, notes_csv, tiny):
    own = f"encoder: {json.dumps(tiny)}, epochs: 16"
    Path("e.yaml").write_text(
        "datasets: [{name: notes, train: train.csv, test: test.csv}]\nmethods:\n"
        f"  GFM: {{model: encoder, {own}}}\n  Half: {{model: encoder, decode: mode, {own}}}\n"
        f"  Auto: {{model: auto, {own}}}\n  Macro: {{model: auto, metric: macro-f1, {own}}}\n"
    )
    mlf_cli("run", "e.yaml", "-o", "runs", "--jobs", 1)
    cells = [json.loads(path.read_text()) for path in Path("runs/cells").glob("*.json")]
    assert [cell["time"]["shared_by"] for cell in cells] == [2] * 4
    assert min(cell["scores"]["instance_f1"] for cell in cells) > 0.8


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --model encoder", "name the encoder"),
        ("train --model br --encoder TINY", "not to the model br"),
        ("train --model encoder --encoder TINY --characters", "no effect on an encoder"),
        ("auto --no-fine-tune", "no effect without an encoder"),
        ("auto --encoder TINY --no-fine-tune --epochs 2", "no effect without fine-tuning"),
        ("auto --encoder TINY --device abacus", "cannot use the device abacus"),
    ],
)
def test_what_has_no_effect_is_refused(mlf_cli, notes_csv, tiny, command, message):
    words = [tiny if word == "TINY" else word for word in command.split()]
    assert message in mlf_cli(*words, "train.csv", "-o", "m.mlf", status=2).err


def test_a_stored_model_runs_on_the_device_that_is_named(mlf_cli, notes_csv, tiny):
    mlf_cli("train", "train.csv", "--model=encoder", "--encoder", tiny, "--epochs=1", "-om.mlf")
    assert mlf.load("m.mlf").classifier_.estimator_.model_.tuned.network.device is None
    assert (
        mlf.load("m.mlf", device="cpu").classifier_.estimator_.model_.tuned.network.device == "cpu"
    )
    assert instance_f1(mlf_cli, "--device", "cpu") == instance_f1(mlf_cli)
    for command in ("predict m.mlf test.csv", "serve m.mlf --port 0", "refit m.mlf train.csv -on"):
        said = mlf_cli(*command.split(), "--device", "abacus", status=2).err
        assert "cannot use the device abacus" in said
    mlf_cli("train-br", "train.csv", "--strength=0.01", "--l1-ratio=0", "-om.mlf")
    assert "has no encoder" in mlf_cli("predict", "m.mlf", "test.csv", "--device=cpu", status=2).err


def test_numbers_are_no_texts(tiny):
    X, Y = np.random.default_rng(0).random((20, 3)), np.eye(2)[np.arange(20) % 2]
    for classifier in (mlf.AutoClassifier(encoder=tiny), mlf.EncoderClassifier(tiny)):
        with pytest.raises(InputError, match="give them to a Tagger"):
            classifier.fit(X, Y)
        with pytest.raises(InputError, match="needs text"):
            mlf.Tagger(classifier).fit(X, [["a"], ["b"]] * 10)
